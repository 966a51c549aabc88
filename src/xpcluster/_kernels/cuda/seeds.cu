// The steps of k-means++, and the random numbers of its samples.

// A warp owns one block of rows. `out` is (starts, k, blocks), zeroed; here k counts candidates.
template <class T, class Rows>
KERNEL
potentials(const T* __restrict__ data, i64 n, int p, const T* __restrict__ centers, i64 starts,
           i64 k, const double* __restrict__ weights, i64 block_rows, bool keep,
           T* __restrict__ closest, double* __restrict__ out) {
  constexpr int Q = Rows::Q;
  const i64 blocks = (n + block_rows - 1) / block_rows, end = min((warp() + 1) * block_rows, n);
  const Share share(starts);
  for (i64 first = warp() * block_rows; first < end; first += WARP * Q) {
    const Rows rows(data, n, p, first, Metric<T>{SQEUCLIDEAN});
    double weight[Q];
#pragma unroll
    for (int q = 0; q < Q; ++q) weight[q] = weights ? weights[rows.safe_row(q)] : 1.0;
    for (i64 s = share.begin; s < share.end; ++s) {
      T before[Q];
#pragma unroll
      for (int q = 0; q < Q; ++q) before[q] = rows.has(q) ? closest[s * n + rows.row(q)] : T(0);
      rows.scan(centers, s * k, (s + 1) * k, [&](i64 i, const T (&d)[Q]) {
        double total = 0;
#pragma unroll
        for (int q = 0; q < Q; ++q) {
          total = fma(weight[q], (double)fmin(before[q], d[q]), total);
          if (keep && d[q] < before[q]) closest[s * n + rows.row(q)] = before[q] = d[q];
        }
        total = warp_sum(total);
        if (lane() == 0) atomicAdd(out + i * blocks + warp(), total);
      });
    }
  }
}

// The item at which the running sum of `mass` passes `ahead`, which becomes the distance into that
// item. The warp narrows the range 32-fold at each turn. It never ends on an item with no mass,
// unless none has any.
template <class Mass>
__device__ __forceinline__ i64 passing(i64 begin, i64 end, double& ahead, Mass mass) {
  while (end - begin > 1) {
    const i64 step = (end - begin + WARP - 1) / WARP, own = begin + lane() * step;
    double total = 0, running = 0, before = 0;
    for (i64 i = own; i < min(own + step, end); ++i) total += mass(i);
    int found = 0;
    for (int piece = 0; piece < WARP && !(running > ahead); ++piece) {
      const double next = running + __shfl_sync(ALL_LANES, total, piece);
      if (next > running) found = piece, before = running, running = next;
    }
    ahead -= before, begin += found * step, end = min(begin + step, end);
  }
  return begin;
}

// A warp takes one draw. `blocks` is (starts, blocks), and `ahead` and `out` are (starts, draws).
template <class T>
KERNEL
locate(const double* __restrict__ weights, const T* __restrict__ closest, i64 starts, i64 n,
       const double* __restrict__ blocks, i64 block_rows, const double* __restrict__ ahead,
       i64 draws, i64* __restrict__ out) {
  const i64 s = warp() / draws, count = (n + block_rows - 1) / block_rows;
  if (s >= starts) return;
  double left = fmax(ahead[warp()], 0.0);
  const i64 first = block_rows * passing(0, count, left, [&](i64 b) { return blocks[s * count + b]; });
  const i64 row = passing(first, min(first + block_rows, n), left, [&](i64 i) {
    return (weights ? weights[i] : 1.0) * closest[s * n + i];
  });
  if (lane() == 0) out[warp()] = row;
}

// Arithmetic modulo 2^128.
struct Wide128 {
  unsigned long long high, low;
  __device__ Wide128 operator+(Wide128 b) const {
    return {high + b.high + (low + b.low < low), low + b.low};
  }
  __device__ Wide128 operator*(Wide128 b) const {
    return {__umul64hi(low, b.low) + high * b.low + low * b.high, low * b.low};
  }
};

// Some steps of a linear congruential generator, as one (Brown 1994).
struct Jump {
  Wide128 factor, term;
  __device__ Wide128 operator()(Wide128 state) const { return factor * state + term; }
  __device__ Jump twice() const { return {factor * factor, factor * term + term}; }
};

// The numbers that NumPy's PCG64 would give from this state (O'Neill 2014). A warp takes `run` of
// them, and each lane every 32nd.
template <class T>
KERNEL
uniforms(i64 state_high, i64 state_low, i64 increment_high, i64 increment_low, i64 n, i64 run,
         T* __restrict__ out) {
  typedef unsigned long long u64;
  const Wide128 multiplier{0x2360ed051fc65da4ull, 0x4385df649fccf645ull};
  Jump jump{multiplier, {u64(increment_high), u64(increment_low)}}, stride = jump;
  Wide128 state{u64(state_high), u64(state_low)};
  const i64 first = warp() * run + lane();
  for (i64 steps = first + 1; steps; steps /= 2, jump = jump.twice())
    if (steps % 2) state = jump(state);
  for (int steps = 1; steps < WARP; steps *= 2) stride = stride.twice();
  for (i64 i = first; i < min((warp() + 1) * run, n); i += WARP, state = stride(state)) {
    const u64 folded = state.high ^ state.low, turn = state.high >> 58;
    out[i] = double((folded >> turn | folded << (-turn & 63)) >> 11) * 0x1p-53;
  }
}
