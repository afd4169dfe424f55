// Asks Clang what a kernel's parameters are called.
#pragma once

#include <string>
#include <vector>

#include <clang/AST/ASTContext.h>

namespace reprise::cpu {

// To follow the result of signature_source().
inline constexpr const char* kNameQuestion = "constexpr auto rp_kernel_address = rp_kernel(0);\n";

// Takes a source that asked the question, and had no errors. Empty if the kernel is no function.
std::vector<std::string> read_parameter_names(clang::ASTContext& ast);

}  // namespace reprise::cpu
