// Who last touched each word of memory, and whether they are ordered before the running thread.
#pragma once
#include <cstdlib>
#include <cstring>

#include "abi.h"

namespace emu {

constexpr unsigned FULL_WARP = ~0u;

struct Stamp {
  u64 thread : 10;
  u64 access : 2;
  u64 time : 52;
};

// Time never goes back, so stamps from earlier launches expire and no shadow is ever cleared.
struct Clock {
  u64 now = 0, launch = 0, block = 0, barrier = 0;
  // Warps run one at a time from barrier to barrier, so they can share these.
  u64 whole_warp = 0, lane_pair[32][32] = {};

  void start_launch() { launch = ++now; }
  void start_block() { block = barrier = ++now; }
  void sync_block() { barrier = ++now; }

  void sync_warp(unsigned mask) {
    ++now;
    if (mask == FULL_WARP) {
      whole_warp = now;
      return;
    }
    for (int a = 0; a < 32; ++a)
      for (int b = 0; b < 32; ++b)
        if (mask >> a & mask >> b & 1) lane_pair[a][b] = now;
  }

  // Could `earlier` overlap with what `thread` does now? Stamps from before `birth` are void.
  bool concurrent(Stamp earlier, unsigned thread, u64 birth) const {
    if (earlier.time < birth) return false;
    if (earlier.time < block) return true;
    if (earlier.time < barrier || earlier.thread == thread) return false;
    if (earlier.thread / 32 != thread / 32) return true;
    return earlier.time >= whole_warp && earlier.time >= lane_pair[earlier.thread % 32][thread % 32];
  }
};

// Two concurrent readers are enough to remember: any writer differs from one of them.
struct Cell {
  Stamp write, reads[2];
};

// A flat array of cells over one range of addresses: a cell for every four bytes, until the first
// narrower access calls for a cell a byte.
class Shadow {
 public:
  void cover(u64 start, u64 end) {
    start_ = start & ~3ull;
    words_ = (end - start_ + 3) / 4;
    shift_ = 2;
    if (capacity_ < 4 * words_) {
      std::free(cells_);
      capacity_ = 4 * words_;
      cells_ = static_cast<Cell*>(std::calloc(capacity_, sizeof(Cell)));  // Mapped on first touch.
      if (!cells_) std::abort();
    }
  }

  struct Cells {
    Cell *first, *last;
    Cell* begin() const { return first; }
    Cell* end() const { return last; }
  };

  Cells at(u64 address, u64 bytes) {
    if (shift_ && (address | bytes) % 4) split_words();
    Cell* first = cells_ + ((address - start_) >> shift_);
    return {first, first + (bytes >> shift_)};
  }

 private:
  void split_words() {
    for (u64 byte = 4 * words_; byte--;) cells_[byte] = cells_[byte / 4];
    shift_ = 0;
  }

  Cell* cells_ = nullptr;
  u64 capacity_ = 0, start_ = 0, words_ = 0;
  int shift_ = 2;
};

}  // namespace emu
