// The functions that calls run. Thread-safe.
#pragma once

#include "backends/backend.h"

namespace reprise {

// Its strings are not null.
void register_call(const rp_call_definition& definition);

// Null if there is none. The result lives as long as the process, and has no strings.
const rp_call_definition* find_call(const CallSite& site, const Device& device);

// "cpu" or "cuda".
std::string platform_of(const Device& device);

}  // namespace reprise
