// The memory that a launch may touch, and the rules for touching it.
#pragma once
#include "shadow.h"

namespace emu {

constexpr int MAX_ARGUMENTS = 64;

class Memory {
 public:
  struct Verdict {
    const char* fault = nullptr;
    const Stamp* rival = nullptr;  // The other access, in a race.
    int argument = -1;             // The argument that is touched, or else the nearest.
  };

  void map(const Module& module, const Argument* arguments, int count, u64 dynamic_shared_bytes) {
    count_ = 0;
    for (int i = 0; i < count; ++i)
      if (arguments[i].bytes)
        add({arguments[i].bits, arguments[i].bits + arguments[i].bytes, !!arguments[i].writable, false, i});
    add({u64(module.start), u64(module.shared_start), false, false});
    add({u64(module.shared_start), u64(module.shared_end), true, true});
    add({u64(emu_dynamic_shared), u64(emu_dynamic_shared) + dynamic_shared_bytes, true, true});
    attach_shadows();
    for (Region*& hint : hints_) hint = regions_;
  }

  __attribute__((always_inline)) Verdict touch(u64 address, u64 bytes, Access access,
                                               unsigned thread, const Clock& clock, u64 site) {
    // An instruction nearly always touches the region that it touched last time.
    Region*& hint = hints_[site / 4 % HINTS];
    if (!hint->allows(address, bytes, access)) {
      Region* found = find(address, bytes, access);
      if (!found) return explain_stray(address, bytes, access);
      hint = found;
    }
    const Region& region = *hint;
    if (!region.shadow) return {};
    for (Cell& cell : region.shadow->at(address, bytes)) {
      Verdict verdict = record(cell, region.shared, access, thread, clock);
      if (verdict.fault) return {verdict.fault, verdict.rival, region.argument};
    }
    return {};
  }

 private:
  struct Region {
    u64 start, end;
    bool writable, shared;
    int argument = -1;
    Shadow* shadow = nullptr;  // None where nothing can write.

    bool allows(u64 address, u64 bytes, Access access) const {
      return address >= start && address < end && bytes <= end - address &&
             (writable || access == Access::read);
    }
  };

  // Keeps the regions sorted by address.
  void add(Region region) {
    int i = count_++;
    for (; i && regions_[i - 1].start > region.start; --i) regions_[i] = regions_[i - 1];
    regions_[i] = region;
  }

  // Arguments that overlap get one shadow, so that a race through two pointers is seen.
  void attach_shadows() {
    for (int first = 0, next; first < count_; first = next) {
      u64 end = regions_[first].end;
      bool writable = regions_[first].writable;
      for (next = first + 1; next < count_ && regions_[next].start < end; ++next) {
        if (regions_[next].end > end) end = regions_[next].end;
        writable |= regions_[next].writable;
      }
      if (!writable) continue;
      shadows_[first].cover(regions_[first].start, end);
      for (int i = first; i < next; ++i) regions_[i].shadow = &shadows_[first];
    }
  }

  Region* find(u64 address, u64 bytes, Access access) {
    for (int i = 0; i < count_; ++i)
      if (regions_[i].allows(address, bytes, access)) return &regions_[i];
    return nullptr;
  }

  __attribute__((cold)) Verdict explain_stray(u64 address, u64 bytes, Access access) {
    if (const Region* region = find(address, bytes, Access::read))
      return {"write through a const pointer", nullptr, region->argument};
    if (address < 1 << 20) return {"access through a null pointer or a zero-size array"};
    Verdict verdict{access == Access::read ? "out-of-bounds read" : "out-of-bounds write"};
    u64 least_gap = 4096;
    for (int i = 0; i < count_; ++i) {
      const Region& region = regions_[i];
      const u64 gap = address < region.start ? region.start - address : address + bytes - region.end;
      if (gap < least_gap) least_gap = gap, verdict.argument = region.argument;
    }
    return verdict;
  }

  __attribute__((always_inline)) static Verdict record(Cell& cell, bool shared, Access access,
                                                       unsigned thread, const Clock& clock) {
    const u64 birth = shared ? clock.block : clock.launch;
    const auto concurrent = [&](Stamp stamp) { return clock.concurrent(stamp, thread, birth); };
    const char* race = shared ? "shared-memory race" : "global-memory race";
    const Stamp stamp{thread, u64(access), clock.now};
    const bool written = cell.write.time >= birth;
    const bool repeats = written && Access(cell.write.access) == access;

    if (shared && !written && access != Access::write) return {"read of uninitialised shared memory"};
    if (access == Access::float_atomic && repeats &&
        (cell.write.thread != thread || cell.write.time < clock.block))
      return {"unrepeatable floating-point atomicAdd: two threads add to one address", &cell.write};
    const bool contended = concurrent(cell.write);
    if (contended && !(access == Access::integer_atomic && repeats)) return {race, &cell.write};

    if (access == Access::read) {
      if (!concurrent(cell.reads[0])) cell.reads[0] = stamp;
      else if (!concurrent(cell.reads[1])) cell.reads[1] = stamp;
      return {};
    }
    for (const Stamp& read : cell.reads)
      if (concurrent(read)) return {race, &read};
    if (!contended) cell.write = stamp;  // Of concurrent atomics, keep the first.
    return {};
  }

  static constexpr int MAX_REGIONS = MAX_ARGUMENTS + 3, HINTS = 509;
  Region regions_[MAX_REGIONS];
  Shadow shadows_[MAX_REGIONS];
  Region* hints_[HINTS];
  int count_ = 0;
};

}  // namespace emu
