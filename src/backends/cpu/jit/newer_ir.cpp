#include "backends/cpu/jit/newer_ir.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IRBuilder.h>

namespace reprise::cpu {
namespace {

using llvm::StringRef;

bool is_word_character(char c) { return llvm::isAlnum(c) || StringRef("_.$-%@!#").contains(c); }

// The end of the string, comment, word or single character at `begin`.
size_t token_end(StringRef text, size_t begin) {
  if (text[begin] == '"' || text[begin] == ';') {
    return std::min(text.find(text[begin] == '"' ? '"' : '\n', begin + 1), text.size() - 1) + 1;
  }
  return std::clamp(text.find_if_not(is_word_character, begin), begin + 1, text.size());
}

// Whether a newer LLVM could say this where this one cannot. `operands` is what follows in
// brackets.
bool is_newer_hint(StringRef word, StringRef operands, bool in_float_cast) {
  if (word == "memory") return operands.contains("errnomem") || operands.contains("target_mem");
  if (in_float_cast) {
    return llvm::is_contained({"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"},
                              word);
  }
  return llvm::is_contained(
      {"captures", "dead_on_return", "nocreateundeforpoison", "nodivergencesource", "samesign"},
      word);
}

// Since LLVM 22 the alignment of a masked access is an attribute of its pointer.
llvm::Value* with_alignment_operand(llvm::CallInst& call, llvm::Intrinsic::ID id) {
  llvm::IRBuilder<> builder(&call);
  const bool reads = id == llvm::Intrinsic::masked_load || id == llvm::Intrinsic::masked_gather;
  const llvm::Align align = call.getParamAlign(reads ? 0 : 1).valueOrOne();
  llvm::Value* a = call.getArgOperand(0);
  llvm::Value* b = call.getArgOperand(1);
  llvm::Value* c = call.getArgOperand(2);
  switch (id) {
    case llvm::Intrinsic::masked_load:
      return builder.CreateMaskedLoad(call.getType(), a, align, b, c);
    case llvm::Intrinsic::masked_gather:
      return builder.CreateMaskedGather(call.getType(), a, align, b, c);
    case llvm::Intrinsic::masked_store: return builder.CreateMaskedStore(a, b, align, c);
    default: return builder.CreateMaskedScatter(a, b, align, c);
  }
}

}  // namespace

std::string without_newer_hints(std::string_view text) {
  std::string out(text);
  bool in_float_cast = false;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    end = token_end(text, begin);
    const StringRef word = text.substr(begin, end - begin);
    const StringRef rest = text.substr(end, /*longer than any hint*/ 256);
    // A word that ends in a colon is a label.
    if (!llvm::isAlpha(word[0]) || rest.starts_with(":")) continue;
    const StringRef operands = rest.starts_with("(") ? rest.substr(0, rest.find(')') + 1) : "";
    if (!is_newer_hint(word, operands, in_float_cast)) {
      in_float_cast = word == "fpext" || word == "fptrunc";
      continue;
    }
    // A group of attributes must not end up empty.
    std::string replacement = word == "memory" ? "memory(readwrite)" : "";
    end += operands.size();
    replacement.resize(end - begin, ' ');
    out.replace(begin, end - begin, replacement);
  }
  return out;
}

void respell_newer_intrinsics(llvm::Module& module) {
  if (LLVM_VERSION_MAJOR >= 22) return;
  namespace ids = llvm::Intrinsic;
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    const ids::ID id = function.getIntrinsicID();
    // Since LLVM 22 these have no size. They are only hints.
    const bool lifetime =
        (id == ids::lifetime_start || id == ids::lifetime_end) && function.arg_size() == 1;
    const bool masked = (id == ids::masked_load || id == ids::masked_store ||
                         id == ids::masked_gather || id == ids::masked_scatter) &&
                        function.arg_size() == 3;
    if (!lifetime && !masked) continue;
    function.setName("");
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(user);
      if (call == nullptr || call->arg_size() != function.arg_size()) continue;
      if (masked) call->replaceAllUsesWith(with_alignment_operand(*call, id));
      call->eraseFromParent();
    }
    if (function.use_empty()) function.eraseFromParent();
  }
}

}  // namespace reprise::cpu
