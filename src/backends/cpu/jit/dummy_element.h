// rp_dummy is the element that a bad index names. All threads share it, so it is never written.
#pragma once

#include <llvm/IR/Module.h>

namespace reprise::cpu {

// After inlining: turns a member of either an element or the dummy into either that member or the
// dummy, which is the form that an element that is a number has.
void choose_members(llvm::Module& module);

// After that: makes every write that could reach the dummy conditional. So too a load from
// either an element or the dummy, since with a mask both can be vectorised.
void bypass_dummy(llvm::Module& module);

}  // namespace reprise::cpu
