// CUDA's vocabulary for g++, included before the kernel source. Like NVRTC it offers no standard
// header, which also keeps compilation quick.
#pragma once
#include "abi.h"

#define __global__ inline  // So that only the kernel that was asked for is compiled.
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static  // Blocks run one at a time, so the module's .bss can serve them all.
#define __restrict__       // It would let g++ move accesses across a barrier.
#define __syncthreads() emu_barrier(__LINE__)

#define EMU_UNCHECKED __attribute__((no_sanitize("thread")))

// The runtime changes these between fibers, but any one thread sees constants.
#pragma GCC visibility push(default)
extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;
extern "C" const int emu_lane;
#pragma GCC visibility pop
constexpr int warpSize = 32;

using size_t = decltype(sizeof 0);
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) double2 { double x, y; };

// Arithmetic

#define EMU_FLOAT_FUNCTIONS(T, suffix)                                         \
  inline T fma(T a, T b, T c) { return __builtin_fma##suffix(a, b, c); }       \
  inline T sqrt(T a) { return __builtin_sqrt##suffix(a); }                     \
  inline T fabs(T a) { return __builtin_fabs##suffix(a); }                     \
  inline T abs(T a) { return __builtin_fabs##suffix(a); }                      \
  inline T exp(T a) { return __builtin_exp##suffix(a); }                       \
  inline T log(T a) { return __builtin_log##suffix(a); }                       \
  inline T pow(T a, T b) { return __builtin_pow##suffix(a, b); }               \
  inline T pow(T a, int b) { return __builtin_pow##suffix(a, T(b)); }          \
  inline T fmin(T a, T b) { return b < a || a != a ? b : a; }                  \
  inline T fmax(T a, T b) { return b > a || a != a ? b : a; }                  \
  inline T min(T a, T b) { return fmin(a, b); }                                \
  inline T max(T a, T b) { return fmax(a, b); }                                \
  inline bool isnan(T a) { return a != a; }                                    \
  inline bool isinf(T a) { return __builtin_isinf(a); }                        \
  inline bool isfinite(T a) { return __builtin_isfinite(a); }
EMU_FLOAT_FUNCTIONS(float, f)
EMU_FLOAT_FUNCTIONS(double, )

#define EMU_MIN_MAX(A, B, Result)                                              \
  inline Result min(A a, B b) { return (Result)b < (Result)a ? b : a; }        \
  inline Result max(A a, B b) { return (Result)b > (Result)a ? b : a; }
EMU_MIN_MAX(int, int, int)
EMU_MIN_MAX(int, unsigned, unsigned)
EMU_MIN_MAX(unsigned, int, unsigned)
EMU_MIN_MAX(unsigned, unsigned, unsigned)
EMU_MIN_MAX(long long, long long, long long)
EMU_MIN_MAX(emu::u64, emu::u64, emu::u64)

inline int abs(int a) { return a < 0 ? -a : a; }
inline long long abs(long long a) { return a < 0 ? -a : a; }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline emu::u64 __umul64hi(emu::u64 a, emu::u64 b) { return (unsigned __int128)a * b >> 64; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline float rsqrtf(float x) { return 1.0f / __builtin_sqrtf(x); }
constexpr float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
constexpr int __float_as_int(float a) { return __builtin_bit_cast(int, a); }
constexpr double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
constexpr long long __double_as_longlong(double a) { return __builtin_bit_cast(long long, a); }

// Warps

inline void __syncwarp(unsigned mask = ~0u) { emu_warp_call(emu::WarpCall::sync, mask, 0, emu_lane); }
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return emu_warp_call(emu::WarpCall::ballot, mask, vote != 0, emu_lane);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) == mask; }

template <class T>
inline T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
  static_assert(sizeof(T) <= sizeof(emu::u64));
  union { emu::u64 bits; T value; } word{};
  word.value = value;
  const int source = (emu_lane & -width) + (lane & (width - 1));
  word.bits = emu_warp_call(emu::WarpCall::shuffle, mask, word.bits, source);
  return word.value;
}
template <class T>
inline T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const bool inside = (emu_lane & (width - 1)) + delta < unsigned(width);
  return __shfl_sync(mask, value, inside ? emu_lane + delta : emu_lane);
}
template <class T>
inline T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const bool inside = unsigned(emu_lane & (width - 1)) >= delta;
  return __shfl_sync(mask, value, inside ? emu_lane - delta : emu_lane);
}
template <class T>
inline T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
  const bool inside = (emu_lane ^ flip) < (emu_lane & -width) + width;
  return __shfl_sync(mask, value, inside ? emu_lane ^ flip : emu_lane);
}

// Blocks

namespace emu {
// Threads wait again, so that none can vote again before all have read the count. The sanitizer
// does not look, since a real barrier needs no memory.
EMU_UNCHECKED inline int barrier_or(int vote, int line) {
  static int votes;
  votes += vote != 0;
  emu_barrier(line);
  const int any = votes != 0;
  emu_barrier(line);
  votes = 0;
  emu_barrier(line);
  return any;
}
}  // namespace emu
#define __syncthreads_or(vote) emu::barrier_or(vote, __LINE__)

// Atomics. Fibers switch only at barriers and warp functions, so a plain update is atomic.

namespace emu {
template <class T>
EMU_UNCHECKED inline T fetch_add(T* address, T value) {
  const T old = *address;
  *address = old + value;
  return old;
}
}  // namespace emu

#ifdef __SANITIZE_THREAD__
#define EMU_CHECK_ATOMIC(address, access) emu_atomic(address, sizeof *address, emu::Access::access)
#else
#define EMU_CHECK_ATOMIC(address, access)
#endif
#define EMU_ATOMIC_ADD(T, access)                                              \
  __attribute__((always_inline)) inline T atomicAdd(T* address, T value) {     \
    EMU_CHECK_ATOMIC(address, access);                                         \
    return emu::fetch_add(address, value);                                     \
  }
EMU_ATOMIC_ADD(int, integer_atomic)
EMU_ATOMIC_ADD(unsigned, integer_atomic)
EMU_ATOMIC_ADD(emu::u64, integer_atomic)
EMU_ATOMIC_ADD(float, float_atomic)
EMU_ATOMIC_ADD(double, float_atomic)

// The entry point, deduced from the kernel's own type

namespace emu {

// A parameter is spelled in three characters: (v)alue, (r)ead-only or (w)ritable pointer, then
// NumPy's kind and item size.
template <class T, char Passing = 'v'>
struct Spelling {
  static constexpr char passing = Passing;
  static constexpr char kind = __is_same(T, bool) ? 'b' : T(0.5) != 0 ? 'f' : T(-1) < 0 ? 'i' : 'u';
  static constexpr char size = '0' + sizeof(T);
};
template <class T> struct Spelling<T*> : Spelling<T, 'w'> {};
template <class T> struct Spelling<const T*> : Spelling<T, 'r'> {};

template <auto Kernel>
struct Entry;

template <class... Parameters, void (*Kernel)(Parameters...)>
struct Entry<Kernel> {
  static constexpr char signature[][3] = {
      {Spelling<Parameters>::passing, Spelling<Parameters>::kind, Spelling<Parameters>::size}...,
      {}};

  template <int... Index>
  EMU_UNCHECKED static void unpack(const Argument* arguments) {
    Kernel(*reinterpret_cast<const Parameters*>(&arguments[Index].bits)...);
  }
  static constexpr auto run = unpack<__integer_pack(int(sizeof...(Parameters)))...>;
};

}  // namespace emu

// The linker defines these three for every shared object.
#pragma GCC visibility push(hidden)
extern "C" char __ehdr_start[], __bss_start[], _end[];
#pragma GCC visibility pop

#define EMU_EXPORT(...)                                                                     \
  extern "C" __attribute__((visibility("default"))) const emu::Module emu_module = {        \
      emu::Entry<&__VA_ARGS__>::run, emu::Entry<&__VA_ARGS__>::signature[0], __ehdr_start,  \
      __bss_start, _end};
