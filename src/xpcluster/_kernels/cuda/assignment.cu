// Lloyd's assignment with one margin per row, after Hamerly (2010); see `CenterAssignment`.
// A warp lists the rows that have fallen due, and measures only those, in full tiles.

// Rows that a warp looks through before it measures those that are due.
constexpr int SEGMENT = 1536;

// A warp's shared memory.
template <class Rows>
struct Lists {
  unsigned short due[SEGMENT];
  Move moves[WARP * Rows::Q];
};

// In float64, fmin's care for NaN would take several instructions.
__device__ __forceinline__ float lesser(float a, float b) { return fmin(a, b); }
__device__ __forceinline__ double lesser(double a, double b) { return b < a ? b : a; }

// How much nearer a row's second centre can have come, against its first. A warp works as one.
template <class T>
__device__ __forceinline__ double drift_between(const T* before, const T* after, int k, int p) {
  double most = 0, second = 0;
  for (int c = lane(); c < k; c += WARP) {
    const auto earlier = [&](int j) { return double(before[(i64)c * p + j]); };
    const double squares = squared_to(after, c, p, earlier);
    second = fmax(second, fmin(most, squares)), most = fmax(most, squares);
  }
#pragma unroll
  for (int step = WARP / 2; step > 0; step /= 2) {
    const double other = __shfl_xor_sync(ALL_LANES, most, step);
    second = fmax(fmax(second, __shfl_xor_sync(ALL_LANES, second, step)), fmin(most, other));
    most = fmax(most, other);
  }
  return sqrt(most) + sqrt(second);
}

// One warp's part in one start's step.
template <class T, class Rows>
struct Assignment {
  Terms<T> terms;
  const T* centers;
  int k;
  int* labels;
  T* due;  // the drift at which each row is measured again; 0 at first
  T drift, slack;
  Lists<Rows>& lists;
  double* changes;  // to the totals; may be null

  // Whether it made any change to the totals.
  __device__ __forceinline__ bool of_rows(i64 begin, i64 end) const {
    bool moved = false;
    for (i64 first = begin; first < end; first += SEGMENT) {
      const int count = list_due(first, int(min(end - first, (i64)SEGMENT)));
      __syncwarp();
      for (int at = 0; at < count; at += WARP * Rows::Q) moved |= measure(first, at, count);
      __syncwarp();
    }
    return moved;
  }

  __device__ __forceinline__ int list_due(i64 first, int size) const {
    constexpr int AHEAD = 16;
    int count = 0;
    for (int base = lane(); base < size + lane(); base += AHEAD * WARP) {
      T own[AHEAD];
#pragma unroll
      for (int a = 0; a < AHEAD; ++a) own[a] = due[first + min(base + a * WARP, size - 1)];
#pragma unroll
      for (int a = 0; a < AHEAD; ++a) {
        const bool is_due = base + a * WARP < size && own[a] <= drift * (1 + slack);
        const unsigned lanes = __ballot_sync(ALL_LANES, is_due);
        if (is_due) lists.due[count + rank_among(lanes)] = base + a * WARP;
        count += __popc(lanes);
      }
    }
    return count;
  }

  __device__ __forceinline__ bool measure(i64 first, int at, int count) const {
    constexpr int Q = Rows::Q;
    const T* segment = terms.data + first * terms.p;
    const Rows rows(segment, count, terms.p, at, Metric<T>{SQEUCLIDEAN}, lists.due);
    T best[Q], second[Q];
    int winner[Q] = {}, was[Q];
#pragma unroll
    for (int q = 0; q < Q; ++q) {
      best[q] = second[q] = infinity<T>();
      was[q] = rows.has(q) ? labels[first + rows.source(q)] : 0;
    }
    rows.scan(centers, 0, k, [&](i64 c, const T (&d)[Q]) {
#pragma unroll
      for (int q = 0; q < Q; ++q) {
        second[q] = lesser(second[q], d[q] < best[q] ? best[q] : d[q]);
        if (d[q] < best[q]) best[q] = d[q], winner[q] = int(c);
      }
    });
    int moved = 0;
#pragma unroll
    for (int q = 0; q < Q; ++q) {
      if (!rows.has(q)) winner[q] = was[q];
      const Move move{int(rows.source(q)), was[q], winner[q]};
      const T next_due = (sqrt(second[q]) + drift) * (1 - slack) - sqrt(best[q]) * (1 + slack);
      if (rows.has(q)) due[first + move.offset] = next_due;
      if (move.from != move.to) labels[first + move.offset] = move.to;
      if (changes) moved = append_moves(lists.moves, moved, move);
    }
    if (moved) terms.move(first, lists.moves, moved, changes);
    return moved;
  }
};

// The sum of some partial sums, `stride` apart, which are zeroed for their next use.
template <int COUNT>
__device__ __forceinline__ double drained(double* partials, i64 stride) {
  double total = 0;
#pragma unroll
  for (int i = 0; i < COUNT; ++i) total += partials[i * stride];
#pragma unroll
  for (int i = 0; i < COUNT; ++i) partials[i * stride] = 0;
  return total;
}

// Lloyd's pass. A warp takes a chunk of rows for one start. Consecutive blocks take the same rows
// for different starts, and so find them in cache.
//
// `previous` and `drifts` are the last pass's centres and drift, or null, and the next two receive
// this one's. `changes` is (chunks, starts, k, p + 2), zeroed, with chunks for whole blocks; if it
// is null, only the labels are found. With `of_blocks`, which is (blocks, starts, k, p + 2), each
// block's changes are then moved there.
template <class T, class Rows>
KERNEL
assign(const T* __restrict__ data, i64 n, int p, const T* __restrict__ centers, i64 starts, i64 k,
       int padded, const T* __restrict__ previous, const double* __restrict__ drifts,
       T* __restrict__ next_previous, double* __restrict__ next_drifts, T slack,
       const int* __restrict__ ks, const double* __restrict__ weights,
       const double* __restrict__ anchor, i64 chunk_rows, int* __restrict__ labels,
       T* __restrict__ due, double* changes, double* __restrict__ of_blocks) {
  constexpr int WARPS = THREADS / WARP;
  __shared__ Lists<Rows> lists[WARPS];
  const unsigned s = blockIdx.x % unsigned(starts), block = blockIdx.x / unsigned(starts);
  const i64 own = s * k * padded, cells = k * (p + 2);
  if (ks[s] == 0 && block > 0) return;
  double drift = 0;
  if (previous)
    drift = drifts[s] + drift_between(previous + own, centers + own, k, padded) * (1 + slack);
  if (block == 0) {
    for (i64 i = own + threadIdx.x; i < own + k * padded; i += THREADS)
      next_previous[i] = centers[i];
    if (threadIdx.x == 0) next_drifts[s] = drift;
  }
  if (ks[s] == 0) return;
  const i64 chunk = (i64)block * WARPS + threadIdx.x / WARP;
  const Assignment<T, Rows> assignment{
      {data, p, weights, anchor}, centers + own, ks[s], labels + s * n, due + s * n, T(drift),
      slack, lists[threadIdx.x / WARP], changes ? changes + (chunk * starts + s) * cells : nullptr};
  const bool moved = assignment.of_rows(chunk * chunk_rows, min((chunk + 1) * chunk_rows, n));
  if (!of_blocks) return;
  const bool any = __syncthreads_or(moved);
  double* of_warps = changes + ((i64)block * WARPS * starts + s) * cells;
  for (i64 i = threadIdx.x; i < cells; i += THREADS)
    of_blocks[blockIdx.x * cells + i] = any ? drained<WARPS>(of_warps + i, starts * cells) : 0.0;
}
