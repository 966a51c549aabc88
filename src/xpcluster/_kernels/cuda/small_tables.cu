// k-means of small tables. A block takes one start all the way, so that many fill the GPU together.
// Start s has the rows from spans[s][0] to spans[s][1]. Its state for each row is in a row of an
// array, (starts, most_rows).

constexpr int TEAM = 256, TEAM_WARPS = TEAM / WARP;

#define TEAM_KERNEL __global__ void __launch_bounds__(TEAM, 1)

// `value` combined over the block in a fixed order, for every thread. It is a barrier too.
template <class Combine>
__device__ __forceinline__ double team_reduce(double value, Combine combine) {
  __shared__ double of_warp[TEAM_WARPS];
#pragma unroll
  for (int step = WARP / 2; step > 0; step /= 2)
    value = combine(value, __shfl_down_sync(ALL_LANES, value, step));
  if (lane() == 0) of_warp[threadIdx.x / WARP] = value;
  __syncthreads();
  value = of_warp[0];
#pragma unroll
  for (int w = 1; w < TEAM_WARPS; ++w) value = combine(value, of_warp[w]);
  __syncthreads();
  return value;
}

__device__ __forceinline__ double team_sum(double value) {
  return team_reduce(value, [](double a, double b) { return a + b; });
}

// Greedy k-means++. `uniforms` is (starts, draws), and `seeds` is (starts, k).
template <class T>
TEAM_KERNEL
plus_plus(const T* __restrict__ all_rows, int p, const double* __restrict__ all_weights,
          const i64* __restrict__ spans, const i64* __restrict__ trials, i64 k,
          const double* __restrict__ uniforms, i64 draws, double same_potential, i64 most_rows,
          T* all_closest, i64* __restrict__ seeds) {
  constexpr int MOST_TRIALS = 32;
  __shared__ i64 candidates[MOST_TRIALS];
  __shared__ double potentials[MOST_TRIALS];
  const i64 s = blockIdx.x, first = spans[2 * s], n = spans[2 * s + 1] - first;
  const T* data = all_rows + first * p;
  T* closest = all_closest + s * most_rows;
  const auto weight = [&](i64 i) { return all_weights ? all_weights[first + i] : 1.0; };
  const auto potential_with = [&](i64 candidate, bool is_first, bool keep) {
    double total = 0;
    for (i64 i = threadIdx.x; i < n; i += TEAM) {
      T squared = 0;
      for (int j = 0; j < p; j += 4)
        squared = add_squares(squared, four_columns(data, i, p, j), four_columns(data, candidate, p, j));
      if (!is_first) squared = fmin(squared, closest[i]);
      if (keep) closest[i] = squared;
      total = fma(weight(i), double(squared), total);
    }
    return team_sum(total);
  };

  double mass = 0;
  for (i64 i = threadIdx.x; i < n; i += TEAM) closest[i] = 1, mass += weight(i);
  mass = team_sum(mass);
  const double* uniform = uniforms + s * draws;
  for (i64 c = 0; c < k; uniform += trials[c++]) {
    for (i64 t = threadIdx.x / WARP; t < trials[c]; t += TEAM_WARPS) {
      double ahead = uniform[t] * mass;
      const i64 row = passing(0, n, ahead, [&](i64 i) { return weight(i) * closest[i]; });
      if (lane() == 0) candidates[t] = row;
    }
    __syncthreads();
    int best = 0;
    if (trials[c] > 1) {
      double least = infinity<double>();
      for (int t = 0; t < trials[c]; ++t) {
        const double found = potential_with(candidates[t], c == 0, false);
        least = fmin(least, found);
        if (threadIdx.x == 0) potentials[t] = found;
      }
      __syncthreads();
      while (potentials[best] > least * same_potential) ++best;
    }
    const i64 chosen = candidates[best];
    if (threadIdx.x == 0) seeds[s * k + c] = first + chosen;
    mass = potential_with(chosen, c == 0, true);
  }
}

// One start. Every thread of the block makes each call, and gets the same answer.
template <class T, class Rows>
struct Start {
  Terms<T> terms;
  i64 n;
  int k, padded;
  T *centers, *assigned_to;
  int *labels, *targets;
  double* totals;  // the start's, then each warp's changes to them
  T *due, slack;
  double drift;

  __device__ int p() const { return terms.p; }
  __device__ int cells() const { return k * (p() + 2); }
  __device__ double* of_cluster(int c) const { return totals + c * (p() + 2); }

  __device__ __forceinline__ void forget() {
    for (i64 i = threadIdx.x; i < n; i += TEAM) labels[i] = -1, due[i] = 0;
    drift = 0;
    for (int i = threadIdx.x; i < (1 + TEAM_WARPS) * cells(); i += TEAM) totals[i] = 0;
    __syncthreads();
  }

  __device__ __forceinline__ void assign() {
    __shared__ Lists<Rows> lists[TEAM_WARPS];
    const int own = threadIdx.x / WARP;
    const Assignment<T, Rows> assignment{
        terms, centers, k, labels, due, T(drift), slack, lists[own], totals + (1 + own) * cells()};
    assignment.of_rows(n * own / TEAM_WARPS, n * (own + 1) / TEAM_WARPS);
    __syncthreads();
    for (int i = threadIdx.x; i < cells(); i += TEAM)
      totals[i] += drained<TEAM_WARPS>(totals + cells() + i, cells());
    __syncthreads();
  }

  // Moves the centres to the means. Returns their squared shifts, which are above 0 if any moved,
  // and not finite if a cluster is empty.
  __device__ __forceinline__ double recenter() {
    double shift = 0;
    for (int i = threadIdx.x; i < k * p(); i += TEAM) {
      const int c = i / p(), j = i % p();
      const double* own = of_cluster(c);
      const T old = assigned_to[c * padded + j] = centers[c * padded + j];
      if (!is_filled(own, p())) shift = infinity<double>();
      const T mean = centers[c * padded + j] = T(terms.anchor[j] + own[j] / own[p()]);
      if (mean != old) shift += fmax(double(mean - old) * double(mean - old), 1e-307);
    }
    shift = team_sum(shift);
    drift += drift_between(assigned_to, centers, k, padded) * (1 + slack);
    __syncthreads();
    return shift;
  }

  __device__ __forceinline__ bool gains(i64 row, double least_gain) const {
    const double *own = of_cluster(labels[row]), *target = of_cluster(targets[row]);
    const double weight = terms.weight(row), left = own[p()], joined = target[p()];
    if (!(weight > 0 && own[p() + 1] > 1 && left > weight && joined > 0)) return false;
    const double own_scale = 1 / left, target_scale = 1 / joined;
    double stay = 0, leave = 0;
    for (int j = 0; j < p(); ++j) {
      const double x = terms.data[row * p() + j] - terms.anchor[j];
      const double a = x - own[j] * own_scale, b = x - target[j] * target_scale;
      stay = fma(a, a, stay), leave = fma(b, b, leave);
    }
    return leave * joined / (joined + weight) < stay * left * (1 - least_gain) / (left - weight);
  }

  // One sweep of the quick-transfer stage. Threads test the next rows at once, and the first that
  // gains is moved, so the moves are those of a sweep in row order.
  __device__ __forceinline__ bool sweep(double least_gain) {
    bool any = false;
    for (i64 next = 0; next < n;) {
      const i64 own = next + threadIdx.x;
      const bool moves = own < n && targets[own] >= 0 && gains(own, least_gain);
      if (!__syncthreads_or(moves)) {
        next += TEAM;
        continue;
      }
      const i64 row = i64(team_reduce(moves ? own : n, [](double a, double b) { return fmin(a, b); }));
      const int from = labels[row], to = targets[row];
      for (int j = threadIdx.x; j < p() + 2; j += TEAM)
        of_cluster(to)[j] += terms.at(row, j), of_cluster(from)[j] -= terms.at(row, j);
      __syncthreads();
      if (threadIdx.x == 0) labels[row] = to, targets[row] = from, due[row] = 0;
      next = row + 1, any = true;
    }
    __syncthreads();
    return any;
  }

  __device__ __forceinline__ bool transfer(T lenience, double least_gain, int most_sweeps) {
    const auto inverse_size = [&](int c) { return T(1 / of_cluster(c)[p()]); };
    for (i64 first = threadIdx.x / WARP * WARP * Rows::Q; first < n; first += TEAM * Rows::Q) {
      const Rows rows(terms.data, n, p(), first, Metric<T>{SQEUCLIDEAN});
      find_targets(rows, terms.weights, centers, 0, k, labels, inverse_size, slack, lenience,
                   targets);
    }
    __syncthreads();
    int sweeps = 0;
    while (sweeps < most_sweeps && sweep(least_gain)) ++sweeps;
    return sweeps > 0;
  }

  __device__ __forceinline__ double squares(int c) const {
    const double* own = of_cluster(c);
    double* mean = totals + cells();  // the warps have no more changes to make
    for (int j = threadIdx.x; j < p(); j += TEAM) mean[j] = terms.anchor[j] + own[j] / own[p()];
    __syncthreads();
    double total = 0;
    for (i64 i = threadIdx.x; i < n; i += TEAM)
      if (labels[i] == c)
        total += terms.weight(i) * squared_to(terms.data, i, p(), [&](int j) { return mean[j]; });
    return team_sum(total);
  }
};

// `SmallTableKernels.converge`. Centres are (starts, most_k, padded), and `scratch` is
// (starts, 1 + TEAM_WARPS, most_k, p + 2).
template <class T, class Rows>
TEAM_KERNEL
converge(const T* __restrict__ all_rows, int p, const double* __restrict__ all_weights,
         const double* __restrict__ anchor, const i64* __restrict__ spans,
         const int* __restrict__ ks, i64 most_k, int padded, i64 most_rows, double tolerance,
         bool hartigan, T slack, T lenience, double least_gain, int most_sweeps, int most_passes,
         int most_rounds, T* centers, T* assigned_to, i64* steps_left, int* labels, int* targets,
         T* due, double* scratch, double* __restrict__ withinss) {
  const i64 s = blockIdx.x, first = spans[2 * s], at = s * most_k * padded;
  Start<T, Rows> start{
      {all_rows + first * p, p, all_weights ? all_weights + first : nullptr, anchor},
      spans[2 * s + 1] - first, ks[s], padded, centers + at, assigned_to + at,
      labels + s * most_rows, targets + s * most_rows,
      scratch + s * (1 + TEAM_WARPS) * most_k * (p + 2), due + s * most_rows, slack, 0.0};
  // One loop serves every stage, so that each step is compiled once. Rounding builds up in running
  // totals, so the last means come from a RECOUNT, and a CHECK sees that they move no row.
  enum { LLOYD, TRANSFERS, SETTLING, RECOUNT, CHECK, DONE } stage = LLOYD;
  i64 steps = steps_left[s];
  for (int passes = 0; passes < most_passes && stage != DONE; ++passes) {
    if (passes == 0 || stage == RECOUNT) start.forget();
    start.assign();
    const double shift = start.recenter();
    const bool moved = shift > 0;
    if (!isfinite(shift) || (moved && (stage == CHECK || (stage != RECOUNT && --steps == 0)))) break;
    if (stage == RECOUNT || stage == CHECK) stage = moved ? CHECK : DONE;
    if (stage == LLOYD && (!moved || shift < tolerance))
      stage = tolerance > 0 ? DONE : hartigan && start.k > 1 ? TRANSFERS : SETTLING;
    if (stage == TRANSFERS) {
      if (--most_rounds < 0) break;
      if (start.transfer(lenience, least_gain, most_sweeps)) start.recenter();
      else stage = SETTLING;
    }
    if (stage == SETTLING && !moved) stage = RECOUNT;
  }
  for (int c = 0; c < most_k; ++c) {
    const double found = c < start.k && stage == DONE ? start.squares(c) : 0.0;
    if (threadIdx.x == 0) withinss[s * most_k + c] = found;
  }
  if (threadIdx.x == 0) steps_left[s] = stage == DONE ? steps : -1;
}
