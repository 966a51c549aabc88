// Kernels for testing the harness. Each `Bug` plants one mistake in a kernel that is otherwise
// right, on a line marked with its name.
enum Bug {
  none, reads_past_end, writes_past_end, reads_before_start, writes_to_const, misaligned, overflows,
  follows_null, shares_an_output, reads_a_neighbour, overwrites_a_neighbour, overruns_a_local,
  skips_first_barrier, skips_last_barrier, skips_syncwarp, reads_unset, overruns_shared,
  splits_barrier, leaves_early, leaves_warp, omits_caller, omits_source, adds_from_two_threads,
  adds_from_two_blocks, adds_without_atomic,
};

constexpr unsigned ALL_LANES = 0xffffffffu;
struct alignas(16) Quad { float values[4]; };

// out[i] = the sum of x's i-th four values, times weights[i] if there are weights.
template <Bug B>
__global__ void sum_quads(const float* __restrict__ x, const float* weights, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const Quad quad = *reinterpret_cast<const Quad*>(x + 4 * i + (B == misaligned));  // misaligned
  float sum = 0;
#pragma unroll
  for (int j = 0; j < 4; ++j) sum += quad.values[j];
  if (weights || B == follows_null) sum *= weights[i];  // follows_null
  if constexpr (B == reads_past_end) sum += x[4 * i + 4];  // reads_past_end
  if constexpr (B == reads_before_start) sum += x[i - 1];  // reads_before_start
  if constexpr (B == overruns_a_local) sum += quad.values[i % 5];  // overruns_a_local
  if constexpr (B == overflows) sum += i * 100000000;  // overflows
  if constexpr (B == writes_to_const) const_cast<float*>(x)[i] = 0;  // writes_to_const
  if constexpr (B == reads_a_neighbour) sum += out[i % 64];  // reads_a_neighbour
  if constexpr (B == overwrites_a_neighbour) sum += out[min(i + 1, n - 1)];
  if constexpr (B == writes_past_end) out[i + 1] = sum;  // writes_past_end
  else if constexpr (B == shares_an_output) out[threadIdx.x] = sum;  // shares_an_output
  else out[i] = sum;  // overwrites_a_neighbour
}

// totals[block] += the sum of the block's `rounds` tiles of 64 values; counts the positive ones.
template <Bug B>
__global__ void __launch_bounds__(64) sum_tiles(const double* x, double* totals, int* positives, int rounds) {
  __shared__ double tile[64], pairs[32];
  const int t = threadIdx.x;
  if (B == leaves_early && t == 63) return;
  for (int round = 0; round < rounds; ++round) {
    const double value = x[(blockIdx.x * rounds + round) * 64 + t];
    if (B != reads_unset || t < 63) tile[t + (B == overruns_shared)] = value;  // overruns_shared
    if (B == splits_barrier && t < 32) {
      __syncthreads();  // splits_barrier
    } else if (B != skips_first_barrier) {
      __syncthreads();  // leaves_early
    }
    if (t >= 32) {
      pairs[t - 32] = tile[t - 32] + tile[t];  // reads_unset skips_first_barrier
      if (B != skips_syncwarp) __syncwarp();
      double sum = pairs[max(t - 33, 0)] * (t > 32);  // skips_syncwarp
      if (t == 63) sum += pairs[31];
      const unsigned mask = B == omits_caller ? ~1u : B == omits_source ? 0xffffu : ALL_LANES;
      for (int step = 16; step; step /= 2)
        if (B != leaves_warp || t != 40)
          sum += __shfl_down_sync(mask, sum, step);  // omits_caller omits_source leaves_warp
      double* total = totals + (B == adds_from_two_blocks ? 0 : blockIdx.x);
      if (t == 32 + (B == adds_from_two_threads ? round : 0))
        atomicAdd(total, sum);  // adds_from_two_threads adds_from_two_blocks
    }
    if (B != skips_last_barrier) __syncthreads();
    if constexpr (B == adds_without_atomic) *positives += value > 0;  // adds_without_atomic
    else atomicAdd(positives, value > 0);
  }
}

template <class T>
__global__ void arithmetic(const T* x, T* out) {
  const T a = x[0], b = x[1], c = x[2], nan = __int_as_float(0x7fc00000);
  const auto unfused = [&] { return a * b + c; };
  const T results[] = {fma(a, b, c), unfused(), sqrt(a), fabs(c), fmin(nan, a), fmax(c, nan),
                       min(a, c), max(a, c), pow(a, T(3)), T(isnan(nan)), T(min(1LL << 40, 1LL << 41)),
                       T(__longlong_as_double(0x7ff0000000000000LL))};
  for (T result : results) *out++ = result;
}

// Each thread of a two-dimensional launch writes a row of what the warp functions tell it.
extern "C" __global__ void warp_functions(const bool* flags, long long* out) {
  const int block = blockIdx.y * gridDim.x + blockIdx.x;
  const long long i = (block * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned votes = __ballot_sync(ALL_LANES, flags[i]);
  const unsigned half = i % 32 < 16 ? 0xffffu : 0xffff0000u;
  const long long results[] = {votes, __popc(votes), __ffs(votes), __any_sync(half, flags[i]),
                               __shfl_sync(ALL_LANES, i, 5), __shfl_down_sync(ALL_LANES, i, 3),
                               __shfl_xor_sync(half, i, 1), __shfl_sync(ALL_LANES, i, 1, 8)};
  for (int j = 0; j < 8; ++j) out[8 * i + j] = results[j];
}

// Neighbouring bytes belong to different threads, in dynamic shared memory and in global memory.
extern "C" __global__ void reverse_bytes(const unsigned char* in, unsigned char* out) {
  extern __shared__ unsigned char bytes[];
  const int start = blockIdx.x * blockDim.x;
  bytes[threadIdx.x] = in[start + threadIdx.x];
  __syncthreads();
  out[(gridDim.x - 1) * blockDim.x - start + threadIdx.x] = bytes[blockDim.x - 1 - threadIdx.x];
}
