#include "backends/cpu/jit/parameter_names.h"

#include <clang/AST/Decl.h>

namespace reprise::cpu {

std::vector<std::string> read_parameter_names(clang::ASTContext& ast) {
  const auto* address = ast.getTranslationUnitDecl()
                            ->lookup(&ast.Idents.get("rp_kernel_address"))
                            .find_first<clang::VarDecl>();
  const clang::APValue* value =
      address != nullptr && address->hasInit() ? address->evaluateValue() : nullptr;
  if (value == nullptr || !value->isLValue()) return {};
  const auto* function = llvm::dyn_cast_or_null<clang::FunctionDecl>(
      value->getLValueBase().dyn_cast<const clang::ValueDecl*>());
  if (function == nullptr) return {};
  if (const clang::FunctionDecl* definition = function->getDefinition()) function = definition;
  std::vector<std::string> names;
  for (const clang::ParmVarDecl* parameter : function->parameters()) {
    names.push_back(parameter->getNameAsString());
  }
  return names;
}

}  // namespace reprise::cpu
