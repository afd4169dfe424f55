#pragma once

#include <cstdint>

namespace rp::test {

// Decides which of a series of calls fail.
class FailurePlan {
 public:
  // Lets `successes` calls pass, and then fails one or all of the rest.
  void start(int64_t successes, bool persistently) {
    successes_ = successes;
    persistent_ = persistently;
    failed_ = false;
  }

  // Returns whether anything was failed.
  bool stop() {
    successes_ = -1;
    return failed_;
  }

  bool next_fails() {
    if (successes_ > 0) {
      --successes_;
      return false;
    }
    if (successes_ < 0) return false;
    if (!persistent_) successes_ = -1;
    return failed_ = true;
  }

 private:
  int64_t successes_ = -1;
  bool persistent_ = false;
  bool failed_ = false;
};

}  // namespace rp::test
