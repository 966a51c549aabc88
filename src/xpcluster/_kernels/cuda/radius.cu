// Reductions over the points within some distance of each query.

// Outputs are (grid.y, m), for each share of the points. A share with none has `n` for its first.
template <class T, class Rows>
KERNEL
within(PAIRS, T radius, const int* __restrict__ own_ids, const int* __restrict__ ids,
       i64* __restrict__ counts, i64* __restrict__ firsts) {
  OWN_ROWS;
  int own_id[Q], count[Q] = {};
  i64 first[Q];
#pragma unroll
  for (int q = 0; q < Q; ++q) own_id[q] = own_ids[rows.safe_row(q)], first[q] = n;
  const Share share(n);
  rows.template scan<4>(streamed, share.begin, share.end, [&](i64 i, const T (&d)[Q]) {
#pragma unroll
    for (int q = 0; q < Q; ++q)
      if (d[q] <= radius && own_id[q] != ids[i]) ++count[q], first[q] = min(first[q], i);
  });
#pragma unroll
  for (int q = 0; q < Q; ++q) {
    const i64 at = blockIdx.y * m + rows.row(q);
    if (rows.has(q)) counts[at] = count[q], firsts[at] = first[q];
  }
}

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
