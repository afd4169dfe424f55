#include "backends/cpu/jit/vector_math.h"

#include <absl/strings/str_cat.h>

namespace reprise::cpu {
namespace {

const char* accuracy_of(const std::string& name) {
  if (name == "fmod") return "";
  return name == "hypot" ? "u05" : name == "erfc" ? "u15" : "u10";
}

// SLEEF's "finz" functions all give the same bits as each other, and so do its "cinz" ones.
std::string sleef_name(const std::string& name, bool is_float, unsigned lanes, const Host& host) {
  const unsigned bits = lanes * (is_float ? 32 : 64);
  const char* isa = host.has_fma ? "avx2128" : "sse2";
  if (lanes == 1) isa = host.has_fma ? "purecfma" : "purec";
  if (bits > 128) isa = bits == 256 ? "avx2" : "avx512f";
  return absl::StrCat(host.has_fma ? "Sleef_finz_" : "Sleef_cinz_", name, is_float ? "f" : "d",
                      lanes, "_", accuracy_of(name), isa);
}

}  // namespace

void bind_math(llvm::Module& module, const Host& host, llvm::StringSaver& names,
               llvm::TargetLibraryInfoImpl& library) {
  std::vector<llvm::VecDesc> forms;
  for (llvm::Function& function : module) {
    llvm::StringRef suffix = function.getName();
    if (!function.isDeclaration() || !suffix.consume_front("rp_math_")) continue;
    const bool is_float = function.getReturnType()->isFloatTy();
    const std::string name = suffix.drop_back(is_float ? 1 : 0).str();
    function.setName(sleef_name(name, is_float, 1, host));
    function.setSpeculatable();
    for (unsigned bits = 128; bits <= host.vector_bits; bits *= 2) {
      const unsigned lanes = bits / (is_float ? 32 : 64);
      const std::string abi =
          absl::StrCat("_ZGV_LLVM_N", lanes, std::string(function.arg_size(), 'v'));
      forms.emplace_back(names.save(function.getName()),
                         names.save(sleef_name(name, is_float, lanes, host)),
                         llvm::ElementCount::getFixed(lanes), false, names.save(abi));
    }
  }
  library.addVectorizableFunctions(forms);
}

}  // namespace reprise::cpu
