// The built-in call "reprise.aten", which runs one of PyTorch's operators through its stable C
// interface. The library is opened by the first call that needs it.
//
// The attributes are words with spaces between: the operator, its overload or "default", a value
// for each argument of its schema, "->", and what to do with each result.
//
//   tN    argument N of the call, as a tensor     ?     the next value, as an optional that is set
//   nN    argument N, a size or an f64            [N    a list of the next N values, or results
//   iN    the 64 bits N; None is i0               rN    a tensor to return as argument N
//   sHEX  a string                                x     a tensor to drop
//   eNAME what aoti_torch_NAME() gives            _     a number to ignore
//   d     the call's device
#pragma once

#include <reprise/reprise.h>

namespace reprise {

// `platform` is a literal. The operator runs on PyTorch's current stream.
rp_call_definition aten_definition(const char* platform);

}  // namespace reprise
