// The floor under a replay: the same compiled functions, called with nothing in between.
#pragma once

#include <functional>

#include <reprise/reprise.hpp>

namespace bench {

// `chain` is an unfused recording whose launches each map one f32 buffer to the next. The result
// runs them from `x` to `y`, which must outlive it and have one width.
std::function<void()> bare_chain(const rp::Recording& chain, const std::vector<float>& x,
                                 std::vector<float>& y);

}  // namespace bench
