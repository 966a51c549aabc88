// Every formula, for one pair of rows that may have missing values. See ../metric.py.

enum Formula {
  SQEUCLIDEAN, EUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI, BRAYCURTIS, GOWER,
  COSINE, CORRELATION, SPEARMAN, STORED
};

template <class T>
struct Metric {
  int formula;
  T power, undefined;
  const T* table;
  i64 size;

  __device__ T ratio(T top, T bottom) const { return bottom > 0 ? top / bottom : undefined; }
};

template <class T>
struct Pair {
  const T* query;  // a column of a transposed matrix, so that a warp's loads coalesce
  i64 stride;
  const T* point;
  int p;

  // Calls visit(x, y, column) where both rows have a value.
  template <class Visit>
  __device__ __forceinline__ void shared(Visit visit) const {
    for (int j = 0; j < p; ++j) {
      const T x = query[j * stride], y = point[j];
      if (!isnan(x - y)) visit(x, y, j);
    }
  }
};

// The sum of `term` over the shared columns, scaled up to all p of them.
template <class T, class Term>
__device__ __forceinline__ T rescaled_sum(const Metric<T>& metric, const Pair<T>& pair, Term term) {
  T total = 0;
  int count = 0;
  pair.shared([&](T x, T y, int) { total = term(fabs(x - y), total), ++count; });
  return count == pair.p ? total : metric.ratio(total, T(count) / T(pair.p));
}

template <class T>
__device__ __forceinline__ T largest_diff(const Metric<T>& metric, const Pair<T>& pair) {
  T peak = -1;
  pair.shared([&](T x, T y, int) { peak = fmax(peak, fabs(x - y)); });
  return peak < 0 ? metric.undefined : peak;
}

// One minus the cosine between the two rows, after `transform` has changed x and y in place.
template <class T, class Transform>
__device__ __forceinline__ T one_minus_cosine(const Metric<T>& metric, const Pair<T>& pair,
                                              Transform transform) {
  T xy = 0, xx = 0, yy = 0;
  pair.shared([&](T x, T y, int) {
    transform(x, y);
    xy = fma(x, y, xy), xx = fma(x, x, xx), yy = fma(y, y, yy);
  });
  const T norms = sqrt(xx * yy);
  return metric.ratio(fmax(norms - xy, T(0)), norms);
}

template <class T>
__device__ __forceinline__ T measure(const Metric<T>& metric, const Pair<T>& pair) {
  switch (metric.formula) {
    case SQEUCLIDEAN:
    case EUCLIDEAN: {
      const T total = rescaled_sum(metric, pair, [](T diff, T sum) { return fma(diff, diff, sum); });
      return metric.formula == EUCLIDEAN ? sqrt(total) : total;
    }
    case MANHATTAN:
      return rescaled_sum(metric, pair, [](T diff, T sum) { return sum + diff; });
    case CHEBYSHEV:
      return largest_diff(metric, pair);
    case MINKOWSKI: {
      // Dividing by the largest difference keeps high powers from overflowing.
      const T peak = largest_diff(metric, pair);
      if (!(peak > 0)) return peak;
      const auto term = [&](T diff, T sum) { return sum + pow(diff / peak, metric.power); };
      return peak * pow(rescaled_sum(metric, pair, term), 1 / metric.power);
    }
    case BRAYCURTIS: {
      T total = 0, amount = 0;
      pair.shared([&](T x, T y, int) { total += fabs(x - y), amount += x + y; });
      return metric.ratio(total, amount);
    }
    case GOWER: {
      T total = 0, weight = 0;
      pair.shared([&](T x, T y, int j) {
        const T used = x + y > metric.table[pair.p + j] ? metric.table[j] : T(0);
        total = fma(used, fmin(fabs(x - y), T(1)), total), weight += used;
      });
      return metric.ratio(total, weight);
    }
    case COSINE:
      return one_minus_cosine(metric, pair, [](T&, T&) {});
    case CORRELATION: {
      // Starting from one of the values makes a constant row exactly zero.
      T pivot_x = -infinity<T>(), pivot_y = pivot_x, sum_x = 0, sum_y = 0, count = 0;
      pair.shared([&](T x, T y, int) { pivot_x = fmax(pivot_x, x), pivot_y = fmax(pivot_y, y); });
      pair.shared([&](T x, T y, int) { sum_x += x - pivot_x, sum_y += y - pivot_y, count += 1; });
      const T mean_x = sum_x / count, mean_y = sum_y / count;
      return one_minus_cosine(metric, pair, [&](T& x, T& y) {
        x = x - pivot_x - mean_x, y = y - pivot_y - mean_y;
      });
    }
    case SPEARMAN:
      // Twice a centred rank is the count of smaller values less the count of larger ones.
      return one_minus_cosine(metric, pair, [&](T& x, T& y) {
        int a = 0, b = 0;
        pair.shared([&](T u, T v, int) { a += (x > u) - (x < u), b += (y > v) - (y < v); });
        x = T(a), y = T(b);
      });
    default: {
      const i64 a = (i64)pair.query[0], b = (i64)pair.point[0], low = min(a, b), high = max(a, b);
      return a == b ? T(0) : metric.table[low * (2 * metric.size - low - 1) / 2 + high - low - 1];
    }
  }
}
