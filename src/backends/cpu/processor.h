#pragma once

#include <string>

namespace reprise::cpu {

// Bytes that are equal on two hosts only if LLVM would describe their processors alike. Empty on an
// architecture for which that is not known.
std::string processor_fingerprint();

}  // namespace reprise::cpu
