// Guarded memory and run settings for the primitives' tests.
#pragma once

#include <cstdint>
#include <cstring>
#include <new>

#include <gtest/gtest.h>

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/parallel.h"

namespace reprise::cpu {

// Garbage that starts `shift` bytes past a 64-byte boundary. Fails the test if the bytes on either
// side have changed when it is destroyed.
class Guarded {
 public:
  explicit Guarded(int64_t bytes, int64_t shift = 0)
      : bytes_(bytes),
        front_(kGuard + shift),
        base_(static_cast<uint8_t*>(operator new(front_ + bytes + kGuard, kAlignment))) {
    std::memset(base_, kGarbage, front_ + bytes + kGuard);
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  ~Guarded() {
    EXPECT_TRUE(intact(base_, front_)) << "a write before the start";
    EXPECT_TRUE(intact(data() + bytes_, kGuard)) << "a write past the end";
    operator delete(base_, kAlignment);
  }

  template <class T = uint8_t>
  T* data() const {
    return reinterpret_cast<T*>(base_ + front_);
  }

  void assign(const void* from) const {
    if (bytes_ > 0) std::memcpy(data(), from, bytes_);
  }

  bool equals(const void* other) const {
    return bytes_ == 0 || std::memcmp(data(), other, bytes_) == 0;
  }

 private:
  static constexpr int64_t kGuard = 256;
  static constexpr uint8_t kGarbage = 0xA5;
  static constexpr std::align_val_t kAlignment{64};

  static bool intact(const uint8_t* at, int64_t bytes) {
    return at[0] == kGarbage && std::memcmp(at, at + 1, bytes - 1) == 0;
  }

  int64_t bytes_;
  int64_t front_;
  uint8_t* base_;
};

// Sets the instruction set and thread count until the end of the scope.
struct Setting {
  Setting(Isa isa, int threads) {
    use_isa(isa);
    set_thread_count(threads);
  }
  explicit Setting(int threads) : Setting(best_isa(), threads) {}
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;

  ~Setting() {
    use_isa(best_isa());
    set_thread_count(0);
  }
};

// Calls `check` under each instruction set that this processor has.
template <class Check>
void for_each_isa(int threads, const Check& check) {
  for (int isa = 0; isa <= static_cast<int>(best_isa()); ++isa) {
    SCOPED_TRACE(testing::Message() << "isa " << isa << ", threads " << threads);
    const Setting setting(static_cast<Isa>(isa), threads);
    check();
  }
}

// Repeatable random bits, quick to make without optimisation.
inline uint64_t scramble(uint64_t i) {
  i = (i + 1) * 0x9E3779B97F4A7C15;
  i = (i ^ i >> 31) * 0xD6E8FEB86659FD93;
  return i ^ i >> 32;
}

}  // namespace reprise::cpu
