// What all kernels share. NVRTC has no standard headers, so nothing is included.
//
// Warps work independently: there is no shared memory and no barrier. An address that is added to
// belongs to one thread, so sums have a fixed order and results repeat.

typedef long long i64;

constexpr int WARP = 32;
constexpr int THREADS = 128;
constexpr unsigned ALL_LANES = 0xffffffffu;

// Asking for just one resident block keeps the compiler from spilling registers to fit in more.
#define KERNEL __global__ void __launch_bounds__(THREADS, 1)

template <class T>
__device__ __forceinline__ T infinity() {
  return T(__int_as_float(0x7f800000));
}

__device__ __forceinline__ int lane() { return threadIdx.x % WARP; }

__device__ __forceinline__ i64 warp() { return ((i64)blockIdx.x * THREADS + threadIdx.x) / WARP; }

// The total, in lane 0.
__device__ __forceinline__ double warp_sum(double value) {
#pragma unroll
  for (int step = WARP / 2; step > 0; step /= 2) value += __shfl_down_sync(ALL_LANES, value, step);
  return value;
}

// Adds up `partials`, (count, size), in an order that depends on `count` alone.
KERNEL
merge(const double* __restrict__ partials, i64 count, i64 size, double* __restrict__ out) {
  const i64 item = warp();
  if (item >= size) return;
  double total = 0;
  for (i64 i = lane(); i < count; i += WARP) total += partials[i * size + item];
  total = warp_sum(total);
  if (lane() == 0) out[item] = total;
}
