// Three ways for a thread to own Q rows and stream points past them. Each offers
//
//   scan(points, begin, end, visit)    calls visit(j, distances[Q]) for every point j, in order
//   lower_bounds(boxes, node, d[Q])    to the nearest point of a box, for a metric that has bounds
//
// All lanes read the same point at once, so the cache broadcasts it. With `scan<UNROLL>`, `Narrow`
// loads so many points ahead. That pays in long scans, but not over a few centres.

template <class T>
struct alignas(16) Four {
  T at[4];
};

template <class T>
__device__ __forceinline__ Four<T> load_four(const T* aligned) {
  return *reinterpret_cast<const Four<T>*>(aligned);
}

template <class T>
__device__ __forceinline__ bool is_aligned(const T* rows, int p) {
  return p % 4 == 0 && reinterpret_cast<i64>(rows) % 16 == 0;
}

// Columns j to j + 3 of a row, with zeros past the last column.
template <class T>
__device__ __forceinline__ Four<T> four_columns(const T* rows, i64 row, int p, int j) {
  const T* start = rows + row * p;
  if (j < p && is_aligned(rows, p)) return load_four(start + j);
  Four<T> four;
#pragma unroll
  for (int c = 0; c < 4; ++c) four.at[c] = j + c < p ? start[j + c] : T(0);
  return four;
}

template <class T, int ROWS>
struct Owner {
  static constexpr int Q = ROWS;
  const T* rows;
  i64 n, first;  // `first` is the warp's first row
  int p;
  const unsigned short* picks;  // which of `rows` are meant, or null for all

  __device__ i64 row(int q) const { return first + q * WARP + lane(); }
  __device__ bool has(int q) const { return row(q) < n; }
  // The last row stands in past the end, so that no lane has to branch.
  __device__ i64 safe_row(int q) const { return min(row(q), n - 1); }
  __device__ i64 source(int q) const { return picks ? picks[safe_row(q)] : safe_row(q); }

  __device__ __forceinline__ Four<T> columns(int q, int j) const {
    return four_columns(rows, source(q), p, j);
  }
};

template <class T>
__device__ __forceinline__ T add_squares(T total, const Four<T>& x, const Four<T>& y) {
#pragma unroll
  for (int c = 0; c < 4; ++c) total = fma(x.at[c] - y.at[c], x.at[c] - y.at[c], total);
  return total;
}

// To the nearest point of a box, by the same steps, so that rounding keeps it a bound.
template <class T>
__device__ __forceinline__ T add_outside(T total, const Four<T>& x, const T* low, const T* high) {
  const Four<T> from = load_four(low), to = load_four(high);
  Four<T> y;
#pragma unroll
  for (int c = 0; c < 4; ++c) y.at[c] = fmin(fmax(x.at[c], from.at[c]), to.at[c]);
  return add_squares(total, x, y);
}

// The steps of sqrtf, without its branch for values that cannot arise here.
__device__ __forceinline__ float square_root(float x) {
  const float inverse = rsqrtf(fmax(x, 1.2e-38f)), guess = x * inverse;
  return fma(fma(-guess, guess, x), 0.5f * inverse, guess);
}

__device__ __forceinline__ double square_root(double x) { return sqrt(x); }

// Euclidean, with the rows in registers. Points are padded with zeros to P columns.
template <class T, int Q, int P>
struct Narrow : Owner<T, Q> {
  Four<T> x[Q][P / 4];
  bool root;

  __device__ __forceinline__ Narrow(const T* rows, i64 n, int p, i64 first, const Metric<T>& metric,
                                    const unsigned short* picks = nullptr)
      : Owner<T, Q>{rows, n, first, p, picks}, root(metric.formula == EUCLIDEAN) {
    // The same loads either way, but the first are compiled with no test among them.
    if (p == P && is_aligned(rows, p))
      load([&](int q, int j) { return load_four(rows + this->source(q) * P + j); });
    else
      load([&](int q, int j) { return this->columns(q, j); });
  }

  template <class Columns>
  __device__ __forceinline__ void load(Columns columns) {
#pragma unroll
    for (int q = 0; q < Q; ++q)
#pragma unroll
      for (int j = 0; j < P / 4; ++j) x[q][j] = columns(q, 4 * j);
  }

  template <int UNROLL = 1, class Visit>
  __device__ __forceinline__ void scan(const T* points, i64 begin, i64 end, Visit visit) const {
#pragma unroll UNROLL
    for (i64 i = begin; i < end; ++i) {
      T d[Q] = {};
#pragma unroll
      for (int j = 0; j < P / 4; ++j) {
        const Four<T> y = load_four(points + i * P + 4 * j);
#pragma unroll
        for (int q = 0; q < Q; ++q) d[q] = add_squares(d[q], x[q][j], y);
      }
      if (root) {
#pragma unroll
        for (int q = 0; q < Q; ++q) d[q] = square_root(d[q]);
      }
      visit(i, d);
    }
  }

  __device__ __forceinline__ void lower_bounds(const T* boxes, i64 node, T (&d)[Q]) const {
    const T* low = boxes + 2 * node * P;
#pragma unroll
    for (int j = 0; j < P / 4; ++j)
#pragma unroll
      for (int q = 0; q < Q; ++q) d[q] = add_outside(d[q], x[q][j], low + 4 * j, low + P + 4 * j);
  }
};

// Euclidean at any width: each load of a row serves a group of points. Points are padded with
// zeros to a multiple of four columns.
template <class T, int Q>
struct Wide : Owner<T, Q> {
  static constexpr int GROUP = 8;
  bool root;

  __device__ Wide(const T* rows, i64 n, int p, i64 first, const Metric<T>& metric,
                  const unsigned short* picks = nullptr)
      : Owner<T, Q>{rows, n, first, p, picks}, root(metric.formula == EUCLIDEAN) {}

  template <int UNROLL = 1, class Visit>
  __device__ __forceinline__ void scan(const T* points, i64 begin, i64 end, Visit visit) const {
    const int padded = (this->p + 3) / 4 * 4;
    for (i64 i = begin; i < end; i += GROUP) {
      T d[GROUP][Q] = {};
      for (int j = 0; j < padded; j += 4) {
        Four<T> x[Q];
#pragma unroll
        for (int q = 0; q < Q; ++q) x[q] = this->columns(q, j);
#pragma unroll
        for (int g = 0; g < GROUP; ++g) {
          const Four<T> y = load_four(points + min(i + g, end - 1) * padded + j);
#pragma unroll
          for (int q = 0; q < Q; ++q) d[g][q] = add_squares(d[g][q], x[q], y);
        }
      }
#pragma unroll
      for (int g = 0; g < GROUP; ++g) {
        if (i + g >= end) break;
        if (root) {
#pragma unroll
          for (int q = 0; q < Q; ++q) d[g][q] = square_root(d[g][q]);
        }
        visit(i + g, d[g]);
      }
    }
  }

  __device__ __forceinline__ void lower_bounds(const T* boxes, i64 node, T (&d)[Q]) const {
    const int padded = (this->p + 3) / 4 * 4;
    const T* low = boxes + 2 * node * padded;
    for (int j = 0; j < padded; j += 4)
#pragma unroll
      for (int q = 0; q < Q; ++q)
        d[q] = add_outside(d[q], this->columns(q, j), low + j, low + padded + j);
  }
};

// Any metric, with or without missing values. The rows come transposed, (p, n).
template <class T>
struct General : Owner<T, 1> {
  Metric<T> metric;

  __device__ General(const T* rows, i64 n, int p, i64 first, const Metric<T>& metric)
      : Owner<T, 1>{rows, n, first, p, nullptr}, metric(metric) {}

  template <int UNROLL = 1, class Visit>
  __device__ __forceinline__ void scan(const T* points, i64 begin, i64 end, Visit visit) const {
    for (i64 i = begin; i < end; ++i) {
      const Pair<T> pair{this->rows + this->safe_row(0), this->n, points + i * this->p, this->p};
      const T d[1] = {measure(metric, pair)};
      visit(i, d);
    }
  }

  // No norm is less than the largest difference.
  __device__ __forceinline__ void lower_bounds(const T* boxes, i64 node, T (&d)[1]) const {
    const T* low = boxes + 2 * node * this->p;
    for (int j = 0; j < this->p; ++j) {
      const T x = this->rows[j * this->n + this->safe_row(0)];
      const T diff = fabs(x - fmin(fmax(x, low[j]), low[this->p + j]));
      d[0] = metric.formula == MANHATTAN ? d[0] + diff : fmax(d[0], diff);
    }
  }
};

// The first row of this warp, when warps take consecutive rows.
template <class Rows>
__device__ __forceinline__ i64 first_row() {
  return warp() * WARP * Rows::Q;
}

// This block's share of `count` items, which are divided along grid.y.
struct Share {
  i64 begin, end;
  __device__ explicit Share(i64 count)
      : begin(count * blockIdx.y / gridDim.y), end(count * (blockIdx.y + 1) / gridDim.y) {}
};
