// Sums and extremes down the columns of a table, (n, p), and standardizing.
//
// Threads stride through the cells by a multiple of p, `stride`. So each stays in one column, and a
// warp reads consecutive cells. A thread's result is a cell of a small table, (stride / p, p).

// `out` is (3, stride): the least, the greatest, and 1 if a value is missing.
template <class T>
KERNEL
column_bounds(const T* __restrict__ data, i64 cells, i64 stride, T* __restrict__ out) {
  if (thread() >= stride) return;
  T low = infinity<T>(), high = -low, missing = 0;
#pragma unroll 8
  for (i64 i = thread(); i < cells; i += stride) {
    const T x = data[i];
    low = fmin(low, x), high = fmax(high, x), missing = isnan(x) ? T(1) : missing;
  }
  out[thread()] = low, out[stride + thread()] = high, out[2 * stride + thread()] = missing;
}

// From those, (3, count, p), to `out`, (3, p). A warp takes a cell of it.
template <class T>
KERNEL
merge_bounds(const T* __restrict__ partials, i64 count, i64 p, T* __restrict__ out) {
  if (warp() >= 3 * p) return;
  const T sign = warp() < p ? -1 : 1;
  const T* column = partials + warp() / p * count * p + warp() % p;
  T peak = -infinity<T>();
#pragma unroll 8
  for (i64 i = lane(); i < count; i += WARP) peak = fmax(peak, sign * column[i * p]);
  for (int step = WARP / 2; step > 0; step /= 2)
    peak = fmax(peak, __shfl_down_sync(ALL_LANES, peak, step));
  if (lane() == 0) out[warp()] = sign * peak;
}

// One column of `terms`, which is (3, p) or more: the anchor, the unit and the mean.
struct Reduction {
  double anchor, unit, mean;
  __device__ Reduction(const double* terms, i64 p)
      : anchor(terms[thread() % p]), unit(terms[p + thread() % p]), mean(terms[2 * p + thread() % p]) {}
  __device__ double operator()(double x) const { return (x - anchor) / unit - mean; }
};

// `out` is (stride / p, 2, p): the count of values, and their sum or sum of squares.
// `weights` may be null.
template <class T>
KERNEL
column_sums(const T* __restrict__ data, i64 cells, i64 stride, i64 p,
            const double* __restrict__ terms, const double* __restrict__ weights, bool squared,
            double* __restrict__ out) {
  if (thread() >= stride) return;
  const Reduction reduced(terms, p);
  double count = 0, total = 0;
  if (weights) {
    for (i64 i = thread(), row = i / p; i < cells; i += stride, row += stride / p) {
      const double x = reduced(data[i]), w = weights[row];
      if (!isnan(x)) count += w, total += w * (squared ? x * x : x);
    }
  } else {
#pragma unroll 4
    for (i64 i = thread(); i < cells; i += stride) {
      const double x = reduced(data[i]);
      if (!isnan(x)) count += 1, total += squared ? x * x : x;
    }
  }
  double* own = out + thread() / p * 2 * p + thread() % p;
  own[0] = count, own[p] = total;
}

// The fourth row of `terms` is the divisor.
template <class T>
KERNEL
standardize(const T* __restrict__ data, i64 cells, i64 stride, i64 p,
            const double* __restrict__ terms, T* __restrict__ out) {
  if (thread() >= stride) return;
  const Reduction reduced(terms, p);
  const double deviation = terms[3 * p + thread() % p];
#pragma unroll 4
  for (i64 i = thread(); i < cells; i += stride) out[i] = T(reduced(data[i]) / deviation);
}
