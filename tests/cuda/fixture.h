// These tests run on the simulated driver and on a GPU, where those that need the former skip.
#pragma once

#include <dlfcn.h>

#include <cuda.h>

#include "sim/control.h"
#include "support/array.h"
#include "support/fixture.h"

// A control of the simulated driver, or null.
#define SIM(name) reinterpret_cast<decltype(&rpsim_##name)>(dlsym(RTLD_DEFAULT, "rpsim_" #name))

#define ASSERT_CUDA(call) ASSERT_EQ((call), CUDA_SUCCESS)

namespace rp::test {

inline bool is_simulated() { return SIM(live) != nullptr; }

Stream cuda_stream(CUstream native = nullptr, bool plain_launches = false);

// Makes the primary context of cuda:0 current, as a caller that also uses CUDA would.
class CallerContext {
 public:
  CallerContext();
  CallerContext(const CallerContext&) = delete;
  ~CallerContext();
};

CUcontext current_context();

class CudaTest : public Fixture {
 public:
  // x -> the running sum of x[i] + 1 over the i where x[i] > 2, by way of a run-time count.
  Recording record_selection(int repeats = 1);
  static Ints selection(const Ints& x, int repeats = 1);
};

class SimulatedTest : public CudaTest {
 protected:
  void SetUp() override {
    if (!is_simulated()) GTEST_SKIP() << "needs the simulated driver";
  }
};

}  // namespace rp::test
