#pragma once

#include <span>

#include <reprise/reprise.h>

namespace reprise::cpu {

std::span<const rp_call_definition> built_in_calls();

}  // namespace reprise::cpu
