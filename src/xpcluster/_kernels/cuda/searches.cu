// Searches of a k-d tree; see ../kd_tree.py. The rows of a warp walk together, and all scan a leaf
// if any could gain from it. Shares take the leaves in turn, so that each finds near rows early.
// Outputs are (grid.y, m).

#define TREE                                                                                 \
  const i64* __restrict__ positions, const T* __restrict__ boxes, int leaf_rows, i64 width, \
  const int* __restrict__ groups, const int* __restrict__ nodes

#define OWN_GROUPS                                                               \
  OWN_ROWS;                                                                      \
  int group[Q];                                                                  \
  _Pragma("unroll") for (int q = 0; q < Q; ++q) group[q] = groups[positions[rows.safe_row(q)]]; \
  const Walk<T, Rows> walk{rows, streamed, n, boxes, leaf_rows, width, nodes, group,          \
                           positions[min(rows.first + WARP * Q / 2, m - 1)] / leaf_rows}

template <class T, class Rows>
struct Walk {
  const Rows& rows;
  const T* points;
  i64 n;
  const T* boxes;  // null if there are no bounds
  int leaf_rows;
  i64 width;
  const int* nodes;
  const int (&group)[Rows::Q];
  i64 home;

  // Nothing in a node interests row q beyond reach(q, node).
  template <class Reach, class Visit>
  __device__ __forceinline__ void operator()(Reach reach, Visit visit) const {
    int height = 0;
    for (int step = 0; step < width;) {
      const i64 leaf = (home ^ step) >> height << height, node = (width + leaf) >> height;
      const unsigned steps_to_own = gridDim.y - 1 - (step + gridDim.y - 1 - blockIdx.y) % gridDim.y;
      T bound[Rows::Q] = {};
      bool needed = false;
      if (leaf * leaf_rows < n && steps_to_own >> height == 0) {
        if (boxes) rows.lower_bounds(boxes, node, bound);
#pragma unroll
        for (int q = 0; q < Rows::Q; ++q)
          needed |= bound[q] <= reach(q, node) && group[q] != nodes[3 * node];
      }
      needed = __any_sync(ALL_LANES, needed);
      if (needed && height) {
        --height;
        continue;
      }
      if (needed) rows.scan(points, leaf * leaf_rows, min((leaf + 1) * leaf_rows, n), visit);
      step += 1 << height;
      height = __ffs(step) - 1;
    }
  }
};

// `sizes` may be null. So may `inverse_sizes`, of the rows, with them.
template <class T, class Rows>
KERNEL
neighbors(PAIRS, TREE, const int* __restrict__ names, bool by_xor, const T* __restrict__ sizes,
          const T* __restrict__ inverse_sizes, const T* __restrict__ node_inverses, T radius,
          i64* __restrict__ found, int* __restrict__ keys, T* __restrict__ least) {
  OWN_GROUPS;
  // Ward's factor is 1 / (1 / a + 1 / b). So a point can win only if its distance is within
  // base + slope / b, which is one multiply-add; the few that pass are then weighed exactly.
  T best[Q], base[Q], slope[Q] = {};
  int best_key[Q], best_position[Q];
#pragma unroll
  for (int q = 0; q < Q; ++q)
    best[q] = base[q] = radius, best_key[q] = 0x7fffffff, best_position[q] = -1;
  const auto reach = [&](int q, i64 node) { return fma(slope[q], node_inverses[node], base[q]); };
  walk(reach, [&](i64 i, const T (&d)[Q]) {
    const T inverse = sizes ? inverse_sizes[i] : T(0);
    bool promising = false;
#pragma unroll
    for (int q = 0; q < Q; ++q) promising |= d[q] <= fma(slope[q], inverse, base[q]);
    if (!promising) return;
#pragma unroll
    for (int q = 0; q < Q; ++q) {
      const i64 own = positions[rows.safe_row(q)];
      const int key = by_xor ? names[own] ^ names[i] : names[i];
      const T size = sizes ? sizes[own] : T(1);
      const T cost = sizes ? d[q] * (size * sizes[i] / (size + sizes[i])) : d[q];
      if (group[q] != groups[i] && (cost < best[q] || (cost == best[q] && key < best_key[q]))) {
        best[q] = cost, best_key[q] = key, best_position[q] = i;
        slope[q] = cost * T(1.00001), base[q] = slope[q] / size;
      }
    }
  });
#pragma unroll
  for (int q = 0; q < Q; ++q) {
    const i64 at = blockIdx.y * m + rows.row(q);
    if (rows.has(q)) found[at] = best_position[q], keys[at] = best_key[q], least[at] = best[q];
  }
}

template <class T, class Rows>
KERNEL
within(PAIRS, TREE, T radius, int enough, i64* __restrict__ found, i64* __restrict__ counts) {
  OWN_GROUPS;
  int count[Q] = {}, last[Q];
#pragma unroll
  for (int q = 0; q < Q; ++q) last[q] = -1;
  const auto reach = [&](int q, i64) { return count[q] < enough ? radius : T(-1); };
  walk(reach, [&](i64 i, const T (&d)[Q]) {
#pragma unroll
    for (int q = 0; q < Q; ++q)
      if (d[q] <= radius && group[q] != groups[i]) ++count[q], last[q] = i;
  });
#pragma unroll
  for (int q = 0; q < Q; ++q) {
    const i64 at = blockIdx.y * m + rows.row(q);
    if (rows.has(q)) found[at] = last[q], counts[at] = count[q];
  }
}

// `least` is (m, grid.y, k), and infinite at first. It gets the k least distances, in order.
template <class T, class Rows>
KERNEL
least_distances(PAIRS, TREE, int k, T* __restrict__ least) {
  OWN_GROUPS;
  T last[Q];
#pragma unroll
  for (int q = 0; q < Q; ++q) last[q] = rows.has(q) ? infinity<T>() : T(-1);
  walk([&](int q, i64) { return last[q]; }, [&](i64 i, const T (&d)[Q]) {
#pragma unroll
    for (int q = 0; q < Q; ++q) {
      if (!(d[q] < last[q]) || group[q] == groups[i]) continue;
      T* own = least + (rows.row(q) * gridDim.y + blockIdx.y) * k;
      int at = k - 1;
      for (; at > 0 && own[at - 1] > d[q]; --at) own[at] = own[at - 1];
      own[at] = d[q], last[q] = own[k - 1];
    }
  });
}
