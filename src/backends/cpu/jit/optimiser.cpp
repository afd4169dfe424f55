#include "backends/cpu/jit/optimiser.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/Transforms/IPO/GlobalDCE.h>
#include <llvm/Transforms/IPO/Internalize.h>

#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/common_path.h"
#include "backends/cpu/jit/element_loop.h"
#include "backends/cpu/jit/forms.h"
#include "backends/cpu/jit/vector_math.h"
#include "graph/error.h"

namespace reprise::cpu {
namespace {

// Kernels run on the caller's stack and on the workers'.
constexpr uint64_t kMaxStackBytes = 256 << 10;

// Without one, LLVM prints a diagnostic and exits on an error.
struct ErrorCollector : llvm::DiagnosticHandler {
  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    if (const auto* stack = llvm::dyn_cast<llvm::DiagnosticInfoStackSize>(&info)) {
      error = absl::StrCat("the kernel's local variables take ", stack->getStackSize(),
                           " bytes, but the limit is ", kMaxStackBytes);
    } else if (info.getSeverity() == llvm::DS_Error) {
      llvm::raw_string_ostream stream(error);
      llvm::DiagnosticPrinterRawOStream printer(stream);
      info.print(printer);
    }
    return true;
  }
  std::string error;
};

void set_attributes(llvm::Module& module, const Host& host) {
  const std::string bits = std::to_string(std::max(host.vector_bits, 128U));
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.addFnAttr("prefer-vector-width", bits);
    function.addFnAttr("min-legal-vector-width", bits);
    // Otherwise LLVM has a branch for each lane of a masked gather, on most processors with AVX2.
    if (host.vector_bits == 256) {
      function.addFnAttr("target-features",
                         absl::StrCat("+fast-gather", host.features.empty() ? "" : ",",
                                      llvm::join(host.features, ",")));
    }
    function.addFnAttr("warn-stack-size", std::to_string(kMaxStackBytes));
  }
}

// The code generator turns a select on a loaded value into a branch, trusting the predictor. In a
// kernel such conditions follow the data, and each miss throws away the other elements' loads.
void keep_selects(llvm::Module& module) {
  llvm::MDNode* empty = llvm::MDNode::get(module.getContext(), {});
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (llvm::isa<llvm::SelectInst>(instruction)) {
        instruction.setMetadata(llvm::LLVMContext::MD_unpredictable, empty);
      }
    }
  }
}

void add_constant(llvm::Module& module, const char* name, llvm::StringRef text) {
  llvm::Constant* bytes = llvm::ConstantDataArray::getString(module.getContext(), text);
  auto* global = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(name, bytes->getType()));
  global->setInitializer(bytes);
  global->setConstant(true);
  global->setAlignment(llvm::Align(alignof(Cost)));
}

bool is_provided(const llvm::GlobalValue& symbol) {
  const llvm::StringRef name = symbol.getName();
  return name.starts_with("llvm.") || is_check_function(&symbol) || name.starts_with("rp_math_") ||
         llvm::is_contained(
             {"rp_assert", "rp_division_flag", "rp_print", "rp_raise", kLoop, kRowLoop}, name);
}

}  // namespace

void keep_reachable(llvm::Module& module, llvm::StringRef root) {
  // The dummy stays external so that its uses keep their form until bypass_dummy().
  llvm::internalizeModule(module, [&](const llvm::GlobalValue& symbol) {
    return symbol.getName() == root || symbol.getName() == kBody || symbol.getName() == "rp_dummy";
  });
  llvm::ModuleAnalysisManager unused;
  llvm::GlobalDCEPass().run(module, unused);
  if (module.getNamedMetadata(kForeignMark) != nullptr) return;
  for (const llvm::GlobalValue& symbol : module.global_values()) {
    if (symbol.isDeclaration() && !is_provided(symbol)) {
      fail(RP_ERROR_COMPILE, llvm::demangle(symbol.getName()), " is used but not defined");
    }
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&symbol);
    const bool is_mutable = variable != nullptr && !variable->isConstant() &&
                            symbol.getName() != "rp_dummy" &&
                            !symbol.getName().starts_with("llvm.");
    if (is_mutable || symbol.isThreadLocal() || symbol.getName() == "llvm.global_ctors") {
      fail(RP_ERROR_COMPILE, "a kernel's global variables must be constants");
    }
  }
}

std::string build_object(std::unique_ptr<llvm::Module>& module, bool fast_math, const Host& host) {
  auto handler = std::make_unique<ErrorCollector>();
  const std::string& error = handler->error;
  module->getContext().setDiagnosticHandler(std::move(handler));
  const std::unique_ptr<llvm::TargetMachine> machine = host.create_machine();
  keep_reachable(*module, "rp_entry");
  set_attributes(*module, host);
  Passes optimisations(host, *machine);
  Forms forms = module->getNamedMetadata(kForeignMark) != nullptr
                    ? build_foreign_form(std::move(module), host, optimisations)
                    : build_forms(std::move(module), fast_math, host, optimisations);
  module = std::move(forms.module);
  add_constant(*module, "rp_cost", {reinterpret_cast<const char*>(&forms.cost), sizeof(Cost)});
  add_constant(*module, "rp_remark", forms.remark);
  extend_math_ranges(*module);
  keep_selects(*module);
  shorten_common_path(*module);

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile)) {
    fail(RP_ERROR_UNAVAILABLE, "LLVM cannot write object files for ", host.triple);
  }
  passes.run(*module);
  if (!error.empty()) fail(RP_ERROR_COMPILE, error);
  return object.str().str();
}

}  // namespace reprise::cpu
