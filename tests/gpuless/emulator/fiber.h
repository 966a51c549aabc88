// Cooperative switching between stacks. swapcontext would make a system call on every switch.
#pragma once
#include <cstring>

// Pushes the callee-saved registers, stores the stack pointer in *from, and resumes `to`.
extern "C" void emu_switch(void** from, void* to);

#if defined(__x86_64__)
// Six registers, the return address, and a word that leaves the stack aligned as after a call.
constexpr int FRAME_WORDS = 8, RETURN_WORD = 6;
asm(R"(
  .pushsection .text
emu_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");
#elif defined(__aarch64__)
constexpr int FRAME_WORDS = 20, RETURN_WORD = 11;  // x19 to x30, then d8 to d15.
asm(R"(
  .pushsection .text
  .balign 4
emu_switch:
  sub sp, sp, #160
  stp x19, x20, [sp];       stp x21, x22, [sp, #16];  stp x23, x24, [sp, #32]
  stp x25, x26, [sp, #48];  stp x27, x28, [sp, #64];  stp x29, x30, [sp, #80]
  stp d8, d9, [sp, #96];    stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp];       ldp x21, x22, [sp, #16];  ldp x23, x24, [sp, #32]
  ldp x25, x26, [sp, #48];  ldp x27, x28, [sp, #64];  ldp x29, x30, [sp, #80]
  ldp d8, d9, [sp, #96];    ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
  add sp, sp, #160
  ret
  .popsection
)");
#else
#error "The emulator supports x86_64 and aarch64."
#endif

// Returns a context that starts in `entry`, which must never return.
inline void* new_fiber(char* stack_top, void (*entry)()) {
  void** frame = reinterpret_cast<void**>(stack_top) - FRAME_WORDS;
  std::memset(frame, 0, FRAME_WORDS * sizeof(void*));
  frame[RETURN_WORD] = reinterpret_cast<void*>(entry);
  return frame;
}
