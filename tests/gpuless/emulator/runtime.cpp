// Schedules a launch and reports its first fault.
//
// Checked kernels are compiled with g++'s sanitizers but linked against the hooks at the end of
// this file, not the sanitizers' libraries, so each load and store is seen before it happens.
#include <cstdarg>
#include <cstdio>

#include "fiber.h"
#include "memory.h"

using namespace emu;

#define EXPORT __attribute__((visibility("default")))
#define CALLER u64(__builtin_return_address(0))

constexpr u64 MAX_THREADS = 1024, MAX_SHARED_BYTES = 227 * 1024;
constexpr u64 STACK_BYTES = 256 * 1024 + 320;  // Not a power of two: stacks would share cache sets.

extern "C" {
EXPORT uint3 threadIdx, blockIdx, blockDim, gridDim;
EXPORT int emu_lane;
alignas(64) EXPORT unsigned char emu_dynamic_shared[MAX_SHARED_BYTES];
}

// As kernel.py declares it.
struct Fault {
  u64 site;  // Offset of the faulting instruction in the module.
  char message[256];
};

namespace {

enum class State { ready, at_barrier, at_warp_call, finished };

struct Thread {
  void* context;
  uint3 index;
  State state;
  u64 site;  // Where it waits.
  int barrier_line;
  WarpCall call;
  unsigned mask;
  int source_lane;
  u64 sent, received;
};

Thread threads[MAX_THREADS];
alignas(64) char stacks[MAX_THREADS][STACK_BYTES];
unsigned thread_count, running;
void *scheduler, *launcher;

const Module* module;
const Argument* arguments;
Fault* fault;
Clock logical_clock;
Memory memory;

// Abandons the launch, from the scheduler or from any thread.
[[noreturn]] __attribute__((format(printf, 2, 3))) void fail(u64 site, const char* format, ...) {
  char text[180];
  va_list values;
  va_start(values, format);
  std::vsnprintf(text, sizeof text, format, values);
  va_end(values);
  std::snprintf(fault->message, sizeof fault->message, "%s, in thread %u of block (%u, %u, %u)",
                text, running, blockIdx.x, blockIdx.y, blockIdx.z);
  fault->site = site - 1 - u64(module->start);  // A return address is just past the call.
  void* abandoned;
  emu_switch(&abandoned, launcher);
  __builtin_unreachable();
}

[[noreturn]] void fail(u64 site, Memory::Verdict verdict) {
  char where[32] = "", rival[80] = "";
  if (verdict.argument >= 0) std::snprintf(where, sizeof where, " at argument %d", verdict.argument);
  if (const Stamp* other = verdict.rival)
    std::snprintf(rival, sizeof rival, ", after a %s by thread %u%s",
                  Access(other->access) == Access::read ? "read" : "write", unsigned(other->thread),
                  other->time < logical_clock.block ? " of another block" : "");
  fail(site, "%s%s%s", verdict.fault, where, rival);
}

__attribute__((always_inline)) inline void check(const void* pointer, u64 bytes, Access access, u64 site) {
  const u64 address = u64(pointer);
  if (address - u64(stacks[running]) < STACK_BYTES) return;
  const Memory::Verdict verdict = memory.touch(address, bytes, access, running, logical_clock, site);
  if (verdict.fault) fail(site, verdict);
}

void suspend(State state, u64 site) {
  Thread& thread = threads[running];
  thread.state = state;
  thread.site = site;
  emu_switch(&thread.context, scheduler);
}

void thread_main() {
  module->run(arguments);
  suspend(State::finished, 0);
}

void resume(unsigned thread) {
  running = thread;
  threadIdx = threads[thread].index;
  emu_lane = thread % 32;
  emu_switch(&scheduler, threads[thread].context);
}

// The lanes that wait in the same warp function as `caller`, with the same mask.
unsigned arrivals(const Thread* lanes, unsigned width, const Thread& caller) {
  unsigned arrived = 0;
  for (unsigned i = 0; i < width; ++i)
    if (lanes[i].state == State::at_warp_call && lanes[i].call == caller.call && lanes[i].mask == caller.mask)
      arrived |= 1u << i;
  return arrived;
}

void complete_warp_call(Thread* lanes, WarpCall call, unsigned mask) {
  unsigned votes = 0;
  if (call == WarpCall::ballot)
    for (unsigned i = 0; i < 32; ++i)
      if (mask >> i & 1) votes |= lanes[i].sent << i;
  for (unsigned i = 0; i < 32; ++i) {
    if (!(mask >> i & 1)) continue;
    lanes[i].received = call == WarpCall::ballot ? votes : lanes[lanes[i].source_lane].sent;
    lanes[i].state = State::ready;
  }
  if (call == WarpCall::sync) logical_clock.sync_warp(mask);
}

// Runs one warp until each of its lanes has finished or waits at a barrier.
void run_warp(unsigned first) {
  Thread* lanes = threads + first;
  const unsigned width = thread_count - first < 32 ? thread_count - first : 32;
  for (bool progress = true; progress;) {
    for (unsigned i = 0; i < width; ++i)
      if (lanes[i].state == State::ready) resume(first + i);
    progress = false;
    for (unsigned i = 0; i < width; ++i) {
      if (lanes[i].state != State::at_warp_call) continue;
      if (arrivals(lanes, width, lanes[i]) != lanes[i].mask) continue;
      complete_warp_call(lanes, lanes[i].call, lanes[i].mask);
      progress = true;
    }
  }
  for (unsigned i = 0; i < width; ++i) {
    if (lanes[i].state != State::at_warp_call) continue;
    running = first + i;
    fail(lanes[i].site, "bad warp mask: lanes %#010x of %#010x never make the same call",
         lanes[i].mask & ~arrivals(lanes, width, lanes[i]), lanes[i].mask);
  }
}

// Releases the barrier at which the block waits. Returns false if the block has finished.
bool pass_barrier() {
  running = 0;
  while (running < thread_count && threads[running].state == State::finished) ++running;
  if (running == thread_count) return false;
  const Thread& waiting = threads[running];
  for (unsigned i = 0; i < thread_count; ++i) {
    if (threads[i].state != State::at_barrier || threads[i].barrier_line != waiting.barrier_line)
      fail(waiting.site, "divergent __syncthreads: thread %u never reaches it", i);
    threads[i].state = State::ready;
  }
  logical_clock.sync_block();
  return true;
}

void run_block() {
  logical_clock.start_block();
  for (unsigned i = 0; i < thread_count; ++i) {
    threads[i].context = new_fiber(stacks[i] + STACK_BYTES, thread_main);
    threads[i].state = State::ready;
  }
  do {
    for (unsigned first = 0; first < thread_count; first += 32) run_warp(first);
  } while (pass_barrier());
}

void run_grid() {
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z)
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y)
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block();
  emu_switch(&scheduler, launcher);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Leaves `report` untouched if the launch is clean.
void emu_launch(const Module* kernel, const uint3 shape[2], const Argument* values, int count,
                int dynamic_shared_bytes, Fault* report) {
  module = kernel;
  arguments = values;
  fault = report;
  gridDim = shape[0];
  blockDim = shape[1];
  thread_count = 0;
  for (unsigned z = 0; z < blockDim.z; ++z)
    for (unsigned y = 0; y < blockDim.y; ++y)
      for (unsigned x = 0; x < blockDim.x; ++x) threads[thread_count++].index = {x, y, z};
  memory.map(*module, arguments, count, dynamic_shared_bytes);
  logical_clock.start_launch();
  // The scheduler is a fiber too, so that `fail` can leave it.
  alignas(64) static char scheduler_stack[STACK_BYTES];
  emu_switch(&launcher, new_fiber(scheduler_stack + STACK_BYTES, run_grid));
}

void emu_barrier(int line) {
  threads[running].barrier_line = line;  // Not the address: g++ may duplicate a call.
  suspend(State::at_barrier, CALLER);
}

u64 emu_warp_call(WarpCall call, unsigned mask, u64 value, int source_lane) {
  if (!(mask >> emu_lane & 1)) fail(CALLER, "bad warp mask: %#010x leaves out the caller", mask);
  if (!(mask >> source_lane & 1))
    fail(CALLER, "bad warp mask: %#010x leaves out source lane %d", mask, source_lane);
  Thread& thread = threads[running];
  thread.call = call;
  thread.mask = mask;
  thread.sent = value;
  thread.source_lane = source_lane;
  suspend(State::at_warp_call, CALLER);
  return thread.received;
}

void emu_atomic(const void* address, u64 bytes, Access access) { check(address, bytes, access, CALLER); }

void emu_launch_bounds(unsigned max_threads, unsigned) {
  if (thread_count > max_threads)
    fail(CALLER, "%u threads exceed __launch_bounds__(%u)", thread_count, max_threads);
}

#define ACCESS_HOOKS(bytes)                                                                   \
  void __tsan_read##bytes(void* address) { check(address, bytes, Access::read, CALLER); }     \
  void __tsan_write##bytes(void* address) { check(address, bytes, Access::write, CALLER); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
void __tsan_read_range(void* address, u64 bytes) { check(address, bytes, Access::read, CALLER); }
void __tsan_write_range(void* address, u64 bytes) { check(address, bytes, Access::write, CALLER); }
void __tsan_init() {}

#define UNDEFINED_HOOK(name, message) \
  void __ubsan_handle_##name##_abort() { fail(CALLER, message); }
UNDEFINED_HOOK(type_mismatch_v1, "misaligned access")
UNDEFINED_HOOK(out_of_bounds, "out-of-bounds index into a local or shared array")
UNDEFINED_HOOK(add_overflow, "signed overflow")
UNDEFINED_HOOK(sub_overflow, "signed overflow")
UNDEFINED_HOOK(mul_overflow, "signed overflow")
UNDEFINED_HOOK(negate_overflow, "signed overflow")
UNDEFINED_HOOK(divrem_overflow, "integer division by zero, or signed overflow")
UNDEFINED_HOOK(shift_out_of_bounds, "shift by a negative count or by the whole width")
UNDEFINED_HOOK(float_cast_overflow, "floating-point value out of an integer's range")
}
#pragma GCC visibility pop
