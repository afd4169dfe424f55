#pragma once

#include <cstdint>

namespace bench {

// y[i] += a * x[i], as a C++ programmer would write it for oneTBB.
void native_axpy(float a, const float* x, float* y, int64_t width);

}  // namespace bench
