// An update is a compound assignment, ++ or -- on an element of a mutable span or rp::Ref. None may
// be lost when several elements update one place.
#pragma once

#include <llvm/IR/Module.h>

namespace reprise::cpu {

// Before any optimisation: puts a marker at each update. Returns whether there is one.
bool mark_updates(llvm::Module& module);

// Before any optimisation, in place of the markers.
void make_updates_atomic(llvm::Module& module);

// The markers' function, or null. Its one argument is the address.
inline llvm::Function* update_marker(const llvm::Module& module) {
  return module.getFunction("rp_update");
}

void remove_update_markers(llvm::Module& module);

// Whether the function itself has an atomic that writes.
bool has_atomics(const llvm::Function& function);
// For code whose memory no other thread can reach.
void make_atomics_plain(llvm::Function& function);

}  // namespace reprise::cpu
