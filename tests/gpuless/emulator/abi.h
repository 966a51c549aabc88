// What a compiled kernel and the runtime know about each other.
#pragma once

struct uint3 {
  unsigned x, y, z;
};

namespace emu {

using u64 = unsigned long long;

enum class Access { read, write, integer_atomic, float_atomic };
enum class WarpCall { sync, ballot, shuffle };

// One kernel argument, as kernel.py packs it.
struct Argument {
  u64 bits;   // The scalar, or the address of the array.
  u64 bytes;  // 0 for scalars and null pointers.
  u64 writable;
};

// One compiled kernel. Its shared object holds code and constants, then static shared memory.
struct Module {
  void (*run)(const Argument*);
  const char* signature;
  char *start, *shared_start, *shared_end;
};

}  // namespace emu

#pragma GCC visibility push(default)
extern "C" {
extern unsigned char emu_dynamic_shared[];
void emu_barrier(int line);
emu::u64 emu_warp_call(emu::WarpCall call, unsigned mask, emu::u64 value, int source_lane);
void emu_atomic(const void* address, emu::u64 bytes, emu::Access access);
void emu_launch_bounds(unsigned max_threads, unsigned min_blocks = 0);
}
#pragma GCC visibility pop
