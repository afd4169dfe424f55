// Which compiled code belongs with a recording.
#pragma once

#include <span>
#include <string>

#include "replay/frozen.h"

namespace reprise::format {

// The code of the recording's file, or else that for the device it was recorded on. The code for
// each of `targets` is compiled if need be, and replaces any other for that target.
StoredBinaries code_of(const Frozen& frozen, std::span<const std::string> targets);

}  // namespace reprise::format
