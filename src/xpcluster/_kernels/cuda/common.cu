// What all kernels share. NVRTC has no standard headers, so nothing is included.
//
// An address that is added to belongs to one thread, so sums have a fixed order and results repeat.
// Warps work independently, except where a comment says that a block works as one.

typedef long long i64;

constexpr int WARP = 32;
constexpr int THREADS = 128;
constexpr unsigned ALL_LANES = 0xffffffffu;

// Partial sums up to this many are merged by one thread, and more by a warp.
constexpr int FEW_PARTIALS = 64;

// Asking for just one resident block keeps the compiler from spilling registers to fit in more.
#define KERNEL __global__ void __launch_bounds__(THREADS, 1)

template <class T>
__device__ __forceinline__ T infinity() {
  return T(__int_as_float(0x7f800000));
}

__device__ __forceinline__ int lane() { return threadIdx.x % WARP; }

__device__ __forceinline__ i64 thread() { return (i64)blockIdx.x * THREADS + threadIdx.x; }

__device__ __forceinline__ i64 warp() { return thread() / WARP; }

// How many of the `lanes` come before this one.
__device__ __forceinline__ int rank_among(unsigned lanes) {
  return __popc(lanes & ((1u << lane()) - 1));
}

// The total, in lane 0.
__device__ __forceinline__ double warp_sum(double value) {
#pragma unroll
  for (int step = WARP / 2; step > 0; step /= 2) value += __shfl_down_sync(ALL_LANES, value, step);
  return value;
}

// Adds up `partials`, (count, size), in an order that depends on `count` alone. With `drain`, the
// sums are added to `out`, and the partials are zeroed for their next use.
KERNEL
merge(double* __restrict__ partials, i64 count, i64 size, bool drain, double* __restrict__ out) {
  const int team = count > FEW_PARTIALS ? WARP : 1;
  const i64 item = thread() / team;
  if (item >= size) return;
  double total = 0;
#pragma unroll 8
  for (i64 i = lane() % team; i < count; i += team) total += partials[i * size + item];
  if (team > 1) total = warp_sum(total);
  if (lane() % team == 0) out[item] = drain ? out[item] + total : total;
  for (i64 i = lane() % team; drain && i < count; i += team) partials[i * size + item] = 0;
}
