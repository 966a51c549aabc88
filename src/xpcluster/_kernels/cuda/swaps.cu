// What each swap would cost PAM.

// `sums` is (grid.y, k + 1, m), zeroed.
template <class T, class Rows>
KERNEL
swap_costs(PAIRS, const i64* __restrict__ ends, i64 runs, const int* __restrict__ owners, i64 k,
           const T* __restrict__ near, const T* __restrict__ second, double* __restrict__ sums) {
  OWN_ROWS;
  const Share share(runs);
  double* own = sums + blockIdx.y * (k + 1) * m;
  for (i64 run = share.begin; run < share.end; ++run) {
    T loss[Q] = {}, gain[Q] = {};
    rows.scan(streamed, run ? ends[run - 1] : 0, ends[run], [&](i64 i, const T (&d)[Q]) {
      const T now = near[i], next = second[i];
#pragma unroll
      for (int q = 0; q < Q; ++q) {
        const T kept = fmin(d[q], now);
        loss[q] += fmin(d[q], next) - kept, gain[q] += kept - now;
      }
    });
#pragma unroll
    for (int q = 0; q < Q; ++q)
      if (rows.has(q))
        own[owners[run] * m + rows.row(q)] += loss[q], own[k * m + rows.row(q)] += gain[q];
  }
}
