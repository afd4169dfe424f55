#include "backends/cpu/jit/optimiser.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/IPO/GlobalDCE.h>
#include <llvm/Transforms/IPO/Internalize.h>
#include <llvm/Transforms/Scalar/Scalarizer.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "backends/cpu/jit/arithmetic.h"
#include "backends/cpu/jit/bfloat16.h"
#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/collisions.h"
#include "backends/cpu/jit/division.h"
#include "backends/cpu/jit/dummy_element.h"
#include "backends/cpu/jit/element_loop.h"
#include "backends/cpu/jit/interruption.h"
#include "backends/cpu/jit/updates.h"
#include "backends/cpu/jit/vector_math.h"
#include "graph/error.h"

namespace reprise::cpu {
namespace {

// A call that is left stops the vectoriser, so nearly everything is inlined.
constexpr int kInlineThreshold = 5000;
// Kernels run on the caller's stack and on the workers'.
constexpr uint64_t kMaxStackBytes = 256 << 10;

struct CallbackPass : llvm::PassInfoMixin<CallbackPass> {
  llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager&) const {
    callback(function);
    return llvm::PreservedAnalyses::none();
  }
  std::function<void(llvm::Function&)> callback;
};

struct RemovePassedChecks : llvm::PassInfoMixin<RemovePassedChecks> {
  static llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager&) {
    return remove_passed_checks(function) ? llvm::PreservedAnalyses::none()
                                          : llvm::PreservedAnalyses::all();
  }
};

struct AfterInlining : llvm::PassInfoMixin<AfterInlining> {
  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& analyses) const {
    choose_members(module);
    *shared_updates = count_shared_updates(
        module, analyses.getResult<llvm::FunctionAnalysisManagerModuleProxy>(module).getManager());
    remove_update_markers(module);
    bypass_dummy(module);
    return llvm::PreservedAnalyses::none();
  }
  float* shared_updates;
};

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
    function.addFnAttr("warn-stack-size", std::to_string(kMaxStackBytes));
  }
}

Cost optimise(llvm::Module& module, bool fast_math, const Host& host,
              llvm::TargetMachine& machine) {
  llvm::BumpPtrAllocator arena;
  llvm::StringSaver names(arena);
  llvm::TargetLibraryInfoImpl library(machine.getTargetTriple());
  bind_math(module, host, names, library);
  const bool is_own = module.getNamedMetadata(kForeignMark) == nullptr;
  if (is_own) prepare_checks(module, names, library);
  set_attributes(module, host);
  mark_element_loop(module);
  for (llvm::Function& function : module) {
    expand_bfloat16(function);
    define_integer_arithmetic(function);
  }
  define_division(module);

  float shared_updates = 0;
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = true;
  tuning.InlinerThreshold = kInlineThreshold;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerPeepholeEPCallback(
      [&](llvm::FunctionPassManager& passes, llvm::OptimizationLevel) {
        if (is_own) passes.addPass(RemovePassedChecks());
      });
  builder.registerOptimizerEarlyEPCallback(
      [&](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
        // Clang passes two floats of a struct as a vector, which would keep a loop from
        // vectorising.
        if (module.getNamedMetadata(kForeignMark) == nullptr) {
          const llvm::ScalarizerPassOptions options{.ScalarizeLoadStore = true};
          passes.addPass(llvm::createModuleToFunctionPassAdaptor(llvm::ScalarizerPass(options)));
        }
        passes.addPass(AfterInlining{{}, &shared_updates});
      });
  builder.registerVectorizerStartEPCallback([&](llvm::FunctionPassManager& passes,
                                                llvm::OptimizationLevel) {
    passes.addPass(CallbackPass{{}, [&](llvm::Function& function) {
                                  if (!fast_math) canonicalise_nans(function);
                                  const llvm::DominatorTree dominators(function);
                                  llvm::LoopInfo loops(dominators);
                                  prepare_element_loop(function, loops, shared_updates == 0, host);
                                }});
  });

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  functions.registerPass([&] { return llvm::TargetLibraryAnalysis(library); });
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2).run(module, modules);

  llvm::Function& entry = *module.getFunction("rp_entry");
  Cost cost = estimate_cost(entry);
  cost.shared_updates = shared_updates;
  if (cost.is_open_ended != 0) make_interruptible(entry);
  if (is_own) expand_checks(entry, host);
  return cost;
}

// Adds rp_shared_entry if elements may update one place.
Cost optimise_entries(llvm::Module& module, bool fast_math, const Host& host,
                      llvm::TargetMachine& machine) {
  const bool has_updates = module.getNamedMetadata(kForeignMark) == nullptr && mark_updates(module);
  std::unique_ptr<llvm::Module> shared = has_updates ? llvm::CloneModule(module) : nullptr;
  const Cost cost = optimise(module, fast_math, host, machine);
  if (cost.shared_updates == 0) return cost;

  make_updates_atomic(*shared);
  optimise(*shared, fast_math, host, machine);
  shared->getFunction("rp_entry")->setName("rp_shared_entry");
  if (llvm::Linker::linkModules(module, std::move(shared))) {
    fail(RP_ERROR_INTERNAL, "cannot link the two forms of a kernel");
  }
  return cost;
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

void add_cost(llvm::Module& module, const Cost& cost) {
  llvm::Constant* bytes = llvm::ConstantDataArray::getString(
      module.getContext(), {reinterpret_cast<const char*>(&cost), sizeof(cost)}, false);
  auto* global =
      llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal("rp_cost", bytes->getType()));
  global->setInitializer(bytes);
  global->setConstant(true);
  global->setAlignment(llvm::Align(alignof(Cost)));
}

bool is_provided(const llvm::GlobalValue& symbol) {
  const llvm::StringRef name = symbol.getName();
  return name.starts_with("llvm.") || is_check_function(&symbol) || name.starts_with("rp_math_") ||
         llvm::is_contained({"rp_assert", "rp_division_flag", "rp_print", "rp_raise"}, name);
}

}  // namespace

void keep_reachable(llvm::Module& module, llvm::StringRef root) {
  // The dummy stays external so that its uses keep their form until bypass_dummy().
  llvm::internalizeModule(module, [&](const llvm::GlobalValue& symbol) {
    return symbol.getName() == root || symbol.getName() == "rp_dummy";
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

std::string build_object(llvm::Module& module, bool fast_math, const Host& host) {
  auto handler = std::make_unique<ErrorCollector>();
  const std::string& error = handler->error;
  module.getContext().setDiagnosticHandler(std::move(handler));
  const std::unique_ptr<llvm::TargetMachine> machine = host.create_machine();
  keep_reachable(module, "rp_entry");
  add_cost(module, optimise_entries(module, fast_math, host, *machine));
  extend_math_ranges(module);
  keep_selects(module);

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile)) {
    fail(RP_ERROR_UNAVAILABLE, "LLVM cannot write object files for ", host.triple);
  }
  passes.run(module);
  if (!error.empty()) fail(RP_ERROR_COMPILE, error);
  return object.str().str();
}

}  // namespace reprise::cpu
