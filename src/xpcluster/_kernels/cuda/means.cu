// The steps of k-means, but for those in assignment.cu.
// Centres are (starts, k, padded p), labels (starts, n). `weights` may be null.

// A row that leaves one cluster, or -1 for none, and joins another.
struct alignas(16) Move {
  int offset, from, to, padding;
};

// Appends the moves of those lanes whose two clusters differ. Returns the list's new length.
__device__ __forceinline__ int append_moves(Move* moves, int count, Move own) {
  const unsigned lanes = __ballot_sync(ALL_LANES, own.from != own.to);
  if (own.from != own.to) moves[count + rank_among(lanes)] = own;
  return count + __popc(lanes);
}

// The rows, as they count in a cluster's totals: p sums, the weight, and the rows that have any.
template <class T>
struct Terms {
  const T* data;
  int p;
  const double *weights, *anchor;

  __device__ double weight(i64 row) const { return weights ? weights[row] : 1.0; }

  __device__ double at(i64 row, int j) const {
    const int column = min(j, p - 1);  // every lane loads, so that none waits for a branch
    const double own = weight(row), term = own * (data[row * p + column] - anchor[column]);
    return j < p ? term : j == p ? own : double(own > 0);
  }

  // Makes the `moves`, in shared memory, of rows counted from `first`. Each lane owns some columns
  // of the warp's `totals`. Rows are read several at a time, since the wait for them is most of the
  // cost. Any more unrolling would overflow the instruction cache.
  __device__ __forceinline__ void move(i64 first, const Move* moves, int count,
                                       double* totals) const {
    constexpr int BATCH = 4;
    __syncwarp();
#pragma unroll 1
    for (int j = lane(); j < p + 2; j += WARP) {
#pragma unroll 1
      for (int m = 0; m < count; m += BATCH) {
        Move batch[BATCH];
        double amounts[BATCH];
#pragma unroll
        for (int b = 0; b < BATCH; ++b)
          batch[b] = moves[min(m + b, count - 1)], amounts[b] = at(first + batch[b].offset, j);
        // Atomic only so that the thread need not wait for the old value.
#pragma unroll
        for (int b = 0; b < BATCH && m + b < count; ++b) {
          atomicAdd(totals + j + (i64)batch[b].to * (p + 2), amounts[b]);
          if (batch[b].from >= 0) atomicAdd(totals + j + (i64)batch[b].from * (p + 2), -amounts[b]);
        }
      }
    }
    __syncwarp();
  }
};

// The rows of one start that a warp adds up. Consecutive warps take the same rows for different
// starts, and so find them in cache.
struct Chunk {
  i64 number, start, begin, end;
  __device__ Chunk(i64 n, i64 starts, i64 rows)
      : number(warp() / starts), start(warp() % starts), begin(number * rows),
        end(min(begin + rows, n)) {}
};

// Adds each row to the totals of its cluster. With `held`, it also leaves its cluster there, and
// `held` is brought up to date. `partials` is (chunks, starts, k, p + 2), zeroed. `ks` may be null.
template <class T>
KERNEL
totals(const T* __restrict__ data, i64 n, int p, const double* __restrict__ weights,
       const double* __restrict__ anchor, i64 starts, i64 k, const int* __restrict__ ks,
       i64 chunk_rows, const int* __restrict__ labels, int* __restrict__ held,
       double* __restrict__ partials) {
  const Chunk chunk(n, starts, chunk_rows);
  if (ks && ks[chunk.start] == 0) return;
  const Terms<T> terms{data, p, weights, anchor};
  __shared__ Move moves[THREADS / WARP][WARP];
  Move* own = moves[threadIdx.x / WARP];
  for (i64 first = chunk.begin; first < chunk.end; first += WARP) {
    const i64 at = chunk.start * n + first + lane();
    const bool inside = first + lane() < chunk.end;
    const int label = inside ? labels[at] : -1, was = inside && held ? held[at] : -1;
    if (held && label != was) held[at] = label;
    const int count = append_moves(own, 0, {lane(), was, label});
    terms.move(first, own, count, partials + warp() * k * (p + 2));
  }
}

__device__ __forceinline__ bool is_filled(const double* totals, int p) {
  return totals[p + 1] > 0 && totals[p] > 0;
}

constexpr int MERGERS = 512;

// Adds `count` partial sums, `stride` apart, to each of `cells` totals. A block works as one.
__device__ __forceinline__ void merge_into(double* totals, i64 cells, const double* partials,
                                           i64 count, i64 stride) {
  constexpr int WARPS = MERGERS / WARP, AHEAD = 32;
  __shared__ double of_warp[WARPS][WARP];
  for (i64 first = 0; first < cells; first += WARP) {
    const i64 cell = min(first + lane(), cells - 1);
    double total = 0;
    for (i64 i = threadIdx.x / WARP; i < count; i += AHEAD * WARPS) {
      double found[AHEAD];
#pragma unroll
      for (int a = 0; a < AHEAD; ++a)
        found[a] = i + a * WARPS < count ? partials[(i + a * WARPS) * stride + cell] : 0.0;
#pragma unroll
      for (int a = 0; a < AHEAD; ++a) total += found[a];
    }
    of_warp[threadIdx.x / WARP][lane()] = total;
    __syncthreads();
    if (first + threadIdx.x == cell) {
      for (int w = 1; w < WARPS; ++w) total += of_warp[w][lane()];
      totals[cell] += total;
    }
    __syncthreads();
  }
}

// A block takes one start. It first adds any `changes`, (count, starts, k, p + 2), to the totals.
// `status` is (2, starts), as in `LloydState`. `earlier` may be null.
template <class T>
__global__ void __launch_bounds__(MERGERS, 1)
recenter(T* __restrict__ centers, T* __restrict__ assigned_to, int* status,
         i64* __restrict__ steps_left, i64 starts, i64 k, int p, double* totals,
         const double* __restrict__ anchor, const T* __restrict__ earlier, double tolerance,
         const double* __restrict__ changes, i64 count) {
  const i64 s = blockIdx.x, cells = k * (p + 2), own_k = status[s];
  if (own_k == 0) return;
  if (changes)
    merge_into(totals + s * cells, own_k * (p + 2), changes + s * cells, count, starts * cells);
  __syncthreads();  // every thread has read `status`
  if (threadIdx.x >= WARP) return;
  const i64 begin = s * k * p + lane(), end = (s * k + own_k) * p;
  bool moved = false, novel = !earlier, empty = false;
  double shift = 0;
  for (i64 i = begin; i < end; i += WARP) {
    const double* own = totals + i / p * (p + 2);
    const T old = assigned_to[i] = centers[i];
    const T mean = is_filled(own, p) ? T(anchor[i % p] + own[i % p] / own[p]) : old;
    centers[i] = mean;
    moved |= mean != old, novel |= earlier && mean != earlier[i], empty |= own[p + 1] == 0;
    shift = fma(double(mean - old), double(mean - old), shift);
  }
  moved = __any_sync(ALL_LANES, moved), novel = __any_sync(ALL_LANES, novel);
  empty = __any_sync(ALL_LANES, empty), shift = warp_sum(shift);
  for (i64 i = begin; !novel && i < end; i += WARP) centers[i] = assigned_to[i];
  if (lane() != 0) return;
  steps_left[s] -= moved && novel;
  if (!(moved && novel && steps_left[s] > 0 && shift >= tolerance)) status[s] = 0;
  status[starts + s] = empty && steps_left[s] > 0;
}

// In float64, from a row to the point whose column j is `point(j)`.
template <class T, class Point>
__device__ __forceinline__ double squared_to(const T* data, i64 row, int p, Point point) {
  double total = 0;
  for (int j = 0; j < p; j += 4) {
    const Four<T> x = four_columns(data, row, p, j);
#pragma unroll
    for (int c = 0; c < 4; ++c) {
      const double diff = j + c < p ? x.at[c] - point(j + c) : 0.0;
      total = fma(diff, diff, total);
    }
  }
  return total;
}

// Each lane takes rows of its own. `partials` is (chunks, WARP, starts, k), zeroed.
template <class T>
KERNEL
squares(const T* __restrict__ data, i64 n, int p, const double* __restrict__ weights,
        const double* __restrict__ means, i64 starts, i64 k, i64 chunk_rows,
        const int* __restrict__ labels, double* __restrict__ partials) {
  const Chunk chunk(n, starts, chunk_rows);
  for (i64 row = chunk.begin + lane(); row < chunk.end; row += WARP) {
    const int label = labels[chunk.start * n + row];
    if (label < 0) continue;
    const i64 cluster = chunk.start * k + label;
    const double total = squared_to(data, row, p, [&](int j) { return means[cluster * p + j]; });
    // Atomic only so that the thread need not wait for the old value.
    atomicAdd(partials + (chunk.number * WARP + lane()) * starts * k + cluster,
              weights ? weights[row] * total : total);
  }
}

// Hartigan's test, for the `k` centres from `first` on. Each row's target, or -1, goes to `out`.
template <class T, class Rows, class InverseSize>
__device__ __forceinline__ void find_targets(const Rows& rows, const double* weights,
                                            const T* centers, i64 first, int k, const int* labels,
                                            InverseSize inverse_size, T slack, T lenience, int* out) {
  constexpr int Q = Rows::Q;
  T weight[Q], stay[Q] = {}, cost[Q];
  int own[Q], target[Q] = {};
#pragma unroll
  for (int q = 0; q < Q; ++q) {
    weight[q] = weights ? T(weights[rows.safe_row(q)]) : T(1);
    own[q] = labels[rows.safe_row(q)], cost[q] = infinity<T>();
  }
  rows.scan(centers, first, first + k, [&](i64 i, const T (&d)[Q]) {
    const int c = int(i - first);
    const T inverse = inverse_size(c);
#pragma unroll
    for (int q = 0; q < Q; ++q) {
      const T joining = d[q] / (1 + weight[q] * inverse);
      if (c == own[q]) stay[q] = d[q];
      else if (joining < cost[q]) cost[q] = joining, target[q] = c;
    }
  });
#pragma unroll
  for (int q = 0; q < Q; ++q) {
    const T rest = 1 - slack - lenience * weight[q] * inverse_size(own[q]);
    if (rows.has(q)) out[rows.row(q)] = stay[q] > cost[q] * rest ? target[q] : -1;
  }
}

// `out` is (starts, n), filled with -1.
template <class T, class Rows>
KERNEL
transfer_candidates(const T* __restrict__ data, i64 n, int p, const T* __restrict__ centers,
                    i64 starts, i64 k, const int* __restrict__ ks,
                    const double* __restrict__ weights, const int* __restrict__ labels,
                    const double* __restrict__ inverse_sizes, T slack, T lenience,
                    int* __restrict__ out) {
  if (first_row<Rows>() >= n) return;
  const Rows rows(data, n, p, first_row<Rows>(), Metric<T>{SQEUCLIDEAN});
  const Share share(starts);
  for (i64 s = share.begin; s < share.end; ++s) {
    const auto inverse_size = [&](int c) { return T(inverse_sizes[s * k + c]); };
    if (ks[s] > 1)
      find_targets(rows, weights, centers, s * k, ks[s], labels + s * n, inverse_size, slack,
                  lenience, out + s * n);
  }
}
