// The built-in call that multiplies matrices: its arguments, and how their shapes relate.
#pragma once

#include "graph/ops/call.h"

namespace reprise::matmul {

inline constexpr const char* kCallName = "reprise.matmul";
inline constexpr uint32_t kVersion = 1;

// Its arguments. The bias may be absent.
enum { kOut, kA, kB, kBias, kArgs };

// Its attributes are one byte of these.
enum Flag : uint8_t { kTf32 = 1, kOpenMp = 2, kAllFlags = kTf32 | kOpenMp };

std::shared_ptr<CallSite> site_for(Type type, int flags);
inline bool is_called(const CallSite& site) {
  return site.name == kCallName && site.version == kVersion;
}

// Takes the place of a call's declaration. It refuses any other form than site_for() gives, and
// guards the shapes by the rules of numpy.matmul, so the back ends need not check.
void declare(const CallSite& site, Declaration& op);

}  // namespace reprise::matmul
