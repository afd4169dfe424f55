// The built-in call "reprise.object", which runs a shared object that its attributes carry.
//
// The attributes are the processor's features that the code needs, as /proc/cpuinfo names them and
// with spaces between, then a null byte and the object. That exports `void rp_run(void* const*)`,
// which gets the address of each buffer or number. Its exceptions are RP_ERROR_DATA.
#pragma once

#include <reprise/reprise.h>

namespace reprise::cpu {

rp_call_definition object_definition();

}  // namespace reprise::cpu
