// The only file that is compiled with -O3 -march=native.
#include "native_loop.h"

#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>

namespace bench {

void native_axpy(float a, const float* x, float* y, int64_t width) {
  tbb::parallel_for(tbb::blocked_range<int64_t>(0, width, 16384), [=](const auto& range) {
    for (int64_t i = range.begin(); i < range.end(); ++i) y[i] += a * x[i];
  });
}

}  // namespace bench
