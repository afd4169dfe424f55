// A check is a call of rp_check while the code is optimised. A vectoriser widens it and masks it
// as it does a store, and only then does it become a branch to rp_raise. So a bad lane reports its
// own index, and good ones pay for one test.
#pragma once

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/StringSaver.h>

namespace reprise::cpu {

void prepare_checks(llvm::Module& module, llvm::StringSaver& names,
                    llvm::TargetLibraryInfoImpl& library);

// Of any rank and width.
bool is_check_function(const llvm::Value* value);
bool is_check(const llvm::Instruction& instruction);
bool is_raise(const llvm::Instruction& instruction);

// Compares an index of 32 bits as that, and so twice as many in a vector.
void narrow_checks(llvm::Function& function);
// The vector form of a check, whose last argument is the mask.
llvm::CallInst* check_lanes(llvm::IRBuilderBase& builder, const llvm::CallInst& check,
                            llvm::ArrayRef<llvm::Value*> arguments);

// Removes those whose condition has been found to hold, and returns whether there were any.
bool remove_passed_checks(llvm::Function& function);

// Also makes the entry return no more than the lowest code that was raised.
void expand_checks(llvm::Function& entry);

}  // namespace reprise::cpu
