#include "backends/cpu/jit/jit.h"

#include <llvm/IR/Constants.h>

#include "backends/cpu/jit/division.h"
#include "backends/cpu/jit/element_loop.h"
#include "backends/cpu/jit/foreign_check.h"
#include "backends/cpu/jit/foreign_entry.h"
#include "backends/cpu/jit/foreign_module.h"
#include "backends/cpu/jit/frontend.h"
#include "backends/cpu/jit/linker.h"
#include "backends/cpu/jit/optimiser.h"
#include "backends/cpu/jit/parameter_names.h"
#include "backends/cpu/jit/struct_layouts.h"
#include "backends/deep_stack.h"
#include "graph/error.h"

namespace reprise::cpu {
namespace {

void require_defined(const llvm::GlobalValue* symbol) {
  if (symbol == nullptr || symbol->isDeclaration()) {
    fail(RP_ERROR_COMPILE, "the source leaves a comment, bracket or #if open");
  }
}

// Clang may split a constant array that ends in zeros into a struct of pieces.
void append_words(const llvm::Constant& constant, std::vector<uint32_t>& words) {
  if (const auto* word = llvm::dyn_cast<llvm::ConstantInt>(&constant)) {
    return words.push_back(static_cast<uint32_t>(word->getZExtValue()));
  }
  for (unsigned i = 0; const llvm::Constant* part = constant.getAggregateElement(i); ++i) {
    append_words(*part, words);
  }
}

class LlvmJit final : public Jit {
 public:
  LlvmJit(const Callbacks& callbacks, const char* level, Lanes lanes)
      : host_(Host::detect(level, lanes)), linker_(host_, callbacks) {}

  const std::string& target() const override { return host_.target; }
  const std::string& version() const override { return version_; }

  Description describe(const std::string& source) override {
    return on_deep_stack([&] {
      llvm::LLVMContext context;
      Description description;
      Signature& found = description.signature;
      const std::unique_ptr<llvm::Module> module =
          parse_source(source + kLayoutQuestion + kNameQuestion, false, host_, context,
                       [&](clang::ASTContext& ast) {
                         found.layouts = read_layouts(ast);
                         found.names = read_parameter_names(ast);
                       });
      const llvm::GlobalVariable* signature = module->getNamedGlobal("rp_signature");
      require_defined(signature);
      append_words(*signature->getInitializer(), description.words);
      keep_reachable(*module, "rp_probe");
      const auto calls = [&](const char* name) { return module->getFunction(name) != nullptr; };
      found.raises = calls("rp_raise") || calls("rp_assert");
      found.prints = calls("rp_print");
      found.divides = has_risky_division(*module);
      return description;
    });
  }

  std::string compile(const std::string& source, bool fast_math) override {
    return on_deep_stack([&] {
      llvm::LLVMContext context;
      std::unique_ptr<llvm::Module> module = parse_source(source, fast_math, host_, context);
      for (const char* name : {"rp_entry", kBody}) require_defined(module->getFunction(name));
      return build_object(module, fast_math, host_);
    });
  }

  std::string compile_foreign(const ForeignSource& source) override {
    return on_deep_stack([&] {
      llvm::LLVMContext context;
      std::unique_ptr<llvm::Module> module = read_foreign_module(source, host_, context);
      llvm::Function& function = add_foreign_entry(*module, source);
      fit_to_host(*module, host_);
      check_foreign_function(function, source);
      // This only leaves its NaNs as they are: its own flags say what else may change.
      std::string object = build_object(module, /*fast_math=*/true, host_);
      check_foreign_symbols(*module);
      return object;
    });
  }

  std::unique_ptr<Module> load(const std::string& object) override { return linker_.load(object); }

 private:
  const Host host_;
  const std::string version_ = kJitVersion;
  Linker linker_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] Jit* reprise_open_jit(const Callbacks& callbacks,
                                                                const char* level, Lanes lanes) {
  return new LlvmJit(callbacks, level, lanes);
}

}  // namespace reprise::cpu
