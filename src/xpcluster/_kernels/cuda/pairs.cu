// Reductions over pairs of rows: the same scan, with a different last step.

#define PAIRS                                                                            \
  const T* __restrict__ owned, i64 m, const T* __restrict__ streamed, i64 n, int p,      \
  int formula, T power, T undefined, const T* __restrict__ table, i64 size

#define OWN_ROWS                      \
  constexpr int Q = Rows::Q;          \
  if (first_row<Rows>() >= m) return; \
  const Rows rows(owned, m, p, first_row<Rows>(), Metric<T>{formula, power, undefined, table, size})

// Threads own the points and stream the queries, so that a warp writes consecutive outputs.
template <class T, class Rows>
KERNEL
distances(PAIRS, bool upper, T* __restrict__ out) {
  OWN_ROWS;
  const Share share(n);
  const i64 end = upper ? min(share.end, rows.first + WARP * Q) : share.end;
  rows.scan(streamed, share.begin, end, [&](i64 i, const T (&d)[Q]) {
    const i64 begin = upper ? i + 1 : 0;
    const i64 start = upper ? i * (2 * m - i - 1) / 2 - begin : i * m;
#pragma unroll
    for (int q = 0; q < Q; ++q)
      if (rows.has(q) && rows.row(q) >= begin) out[start + rows.row(q)] = d[q];
  });
}

// Outputs are (grid.y, m): the best in each share of the points.
template <class T, class Rows>
KERNEL
nearest(PAIRS, i64* __restrict__ positions, T* __restrict__ least) {
  OWN_ROWS;
  T best[Q];
  int best_position[Q] = {};
#pragma unroll
  for (int q = 0; q < Q; ++q) best[q] = infinity<T>();
  const Share share(n);
  rows.scan(streamed, share.begin, share.end, [&](i64 i, const T (&d)[Q]) {
#pragma unroll
    for (int q = 0; q < Q; ++q)
      if (d[q] < best[q]) best[q] = d[q], best_position[q] = i;
  });
#pragma unroll
  for (int q = 0; q < Q; ++q) {
    const i64 at = blockIdx.y * m + rows.row(q);
    if (rows.has(q)) positions[at] = best_position[q], least[at] = best[q];
  }
}

// `sums` is (grid.y, k, m), zeroed. There are `runs` runs, each with `labellings` targets.
template <bool WEIGHTED, class T, class Rows>
__device__ __forceinline__ void sum_runs(const Rows& rows, const T* streamed, const T* weights,
                                         i64 m, const i64* ends, i64 runs, const int* targets,
                                         int labellings, i64 k, double* sums) {
  constexpr int Q = Rows::Q;
  const Share share(runs);
  for (i64 run = share.begin; run < share.end; ++run) {
    T total[Q] = {};
    rows.template scan<4>(streamed, run ? ends[run - 1] : 0, ends[run], [&](i64 i, const T (&d)[Q]) {
#pragma unroll
      for (int q = 0; q < Q; ++q) total[q] += WEIGHTED ? weights[i] * d[q] : d[q];
    });
    for (int l = 0; l < labellings; ++l) {
      double* cluster = sums + (blockIdx.y * k + targets[run * labellings + l]) * m;
      // Atomic only so that the thread need not wait for the old value.
#pragma unroll
      for (int q = 0; q < Q; ++q)
        if (rows.has(q)) atomicAdd(cluster + rows.row(q), (double)total[q]);
    }
  }
}

template <class T, class Rows>
KERNEL
cluster_sums(PAIRS, const i64* __restrict__ ends, i64 runs, const int* __restrict__ targets,
             int labellings, i64 k, double* __restrict__ sums) {
  OWN_ROWS;
  sum_runs<false, T>(rows, streamed, nullptr, m, ends, runs, targets, labellings, k, sums);
}

// A kernel of its own, so that the one above pays no register for weights.
template <class T, class Rows>
KERNEL
weighted_cluster_sums(PAIRS, const T* __restrict__ weights, const i64* __restrict__ ends, i64 runs,
                      const int* __restrict__ targets, int labellings, i64 k,
                      double* __restrict__ sums) {
  OWN_ROWS;
  sum_runs<true, T>(rows, streamed, weights, m, ends, runs, targets, labellings, k, sums);
}

// Shares take the runs of points in turn. `sums` is (grid.y, 2, m), and `peaks` is (grid.y, m).
template <class T, class Rows>
KERNEL
within_cluster_stats(PAIRS, const i64* __restrict__ begins, const i64* __restrict__ ends,
                     int longest_run, double* __restrict__ sums, double* __restrict__ peaks) {
  OWN_ROWS;
  i64 begin[Q], end[Q];
  double total[Q] = {}, squares[Q] = {};
  T peak[Q] = {};
#pragma unroll
  for (int q = 0; q < Q; ++q) begin[q] = begins[rows.safe_row(q)], end[q] = ends[rows.safe_row(q)];
  const i64 stop = ends[min(rows.first + WARP * Q, m) - 1];
  const i64 start = begins[rows.first], round = (i64)longest_run * gridDim.y;
  for (i64 run = start - start % round + (i64)blockIdx.y * longest_run; run < stop; run += round) {
    const i64 from = max(run, start), to = min(run + longest_run, stop);
    T run_total[Q] = {}, run_squares[Q] = {};
    rows.scan(streamed, from, to, [&](i64 i, const T (&d)[Q]) {
#pragma unroll
      for (int q = 0; q < Q; ++q) {
        const T found = begin[q] <= i && i < end[q] ? d[q] : T(0);
        run_total[q] += found, run_squares[q] = fma(found, found, run_squares[q]);
        peak[q] = fmax(peak[q], found);
      }
    });
#pragma unroll
    for (int q = 0; q < Q; ++q) total[q] += run_total[q], squares[q] += run_squares[q];
  }
#pragma unroll
  for (int q = 0; q < Q; ++q) {
    if (!rows.has(q)) continue;
    const i64 at = 2 * blockIdx.y * m + rows.row(q);
    sums[at] = total[q], sums[at + m] = squares[q], peaks[blockIdx.y * m + rows.row(q)] = peak[q];
  }
}
