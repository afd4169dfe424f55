// The loop over elements. entry_source() defines what one element does, and calls a loop that it
// only declares. That takes the number of elements, and then the body's arguments from the third
// on.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Module.h>

#include "backends/cpu/jit/jit.h"
#include "backends/cpu/jit/passes.h"

namespace reprise::cpu {

inline constexpr const char* kBody = "rp_body";
inline constexpr const char* kLoop = "rp_loop";
// The loop's name in the source, if it covers only one row of the launch.
inline constexpr const char* kRowLoop = "rp_row_loop";

// Before any optimisation.
void mark_rows(llvm::Module& module);
bool runs_rows(const llvm::Module& module);

// For an element, counted from the loop's first, and the first of its run.
llvm::SmallVector<llvm::Value*> body_arguments(llvm::Function& loop, llvm::Value* element,
                                               llvm::Value* run_start);
// Inlines what the loop calls, runs the pipeline on it, and then inlines it in the entry.
void inline_loop(llvm::Function& loop, Passes& passes, const char* pipeline);
// Defines the loop as one element after another, and does that.
void inline_scalar_loop(llvm::Module& module, Passes& passes, bool may_vectorise = false);
// LLVM is not to unroll or vectorise the loop whose way back this is.
void keep_loop_as_it_is(llvm::Instruction& branch);
bool is_kept_as_it_is(const llvm::Loop& loop);

// A foreign kernel's loop is defined from the start. The first comes before any optimisation, and
// the second before vectorisation.
void mark_foreign_loop(llvm::Module& module);
void prepare_foreign_loop(llvm::Function& entry, const Host& host);

// Whether it is the scalar loop or a foreign one.
bool is_element_loop(const llvm::Loop* loop);

}  // namespace reprise::cpu
