#include "backends/cpu/jit/passes.h"

#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/Scalarizer.h>

#include "backends/cpu/jit/arithmetic.h"
#include "backends/cpu/jit/bfloat16.h"
#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/division.h"
#include "backends/cpu/jit/vector_math.h"

namespace reprise::cpu {
namespace {

// A call that is left keeps a kernel scalar, so nearly everything is inlined.
constexpr int kInlineThreshold = 5000;

struct RemovePassedChecks : llvm::PassInfoMixin<RemovePassedChecks> {
  static llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager&) {
    return remove_passed_checks(function) ? llvm::PreservedAnalyses::none()
                                          : llvm::PreservedAnalyses::all();
  }
};

}  // namespace

Passes::Passes(const Host& host, llvm::TargetMachine& machine)
    : host_(host), machine_(machine), library_(machine.getTargetTriple()) {}

void Passes::prepare(llvm::Module& module, bool is_foreign) {
  bind_math(module, host_, names_, library_);
  if (!is_foreign) {
    prepare_checks(module, names_, library_);
    // A loop that became one of these would have no form in lanes.
    for (const llvm::LibFunc call :
         {llvm::LibFunc_memcpy, llvm::LibFunc_memmove, llvm::LibFunc_memset}) {
      library_.setUnavailable(call);
    }
  }
  for (llvm::Function& function : module) {
    expand_bfloat16(function);
    define_integer_arithmetic(function);
  }
  define_division(module);
}

template <class Unit>
void Passes::run_built(Unit& unit, auto build, bool packs_scalars) {
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = packs_scalars;
  tuning.InlinerThreshold = kInlineThreshold;
  llvm::PassBuilder builder(&machine_, tuning);
  builder.registerPeepholeEPCallback(
      [](llvm::FunctionPassManager& passes, llvm::OptimizationLevel) {
        passes.addPass(RemovePassedChecks());
      });
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  functions.registerPass([&] { return llvm::TargetLibraryAnalysis(library_); });
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);
  build(builder).run(unit, std::get<llvm::AnalysisManager<Unit>&>(std::tie(functions, modules)));
}

void Passes::simplify(llvm::Module& module) {
  run_built(module, [](llvm::PassBuilder& builder) {
    return builder.buildModuleSimplificationPipeline(llvm::OptimizationLevel::O2,
                                                     llvm::ThinOrFullLTOPhase::None);
  });
}

void Passes::finish(llvm::Module& module, bool packs_scalars) {
  run_built(
      module,
      [](llvm::PassBuilder& builder) {
        return builder.buildModuleOptimizationPipeline(llvm::OptimizationLevel::O2,
                                                       llvm::ThinOrFullLTOPhase::None);
      },
      packs_scalars);
}

void Passes::scalarise(llvm::Function& function) {
  run_built(function, [](llvm::PassBuilder&) {
    llvm::FunctionPassManager passes;
    passes.addPass(llvm::ScalarizerPass(llvm::ScalarizerPassOptions{.ScalarizeLoadStore = true}));
    passes.addPass(llvm::InstCombinePass());
    return passes;
  });
}

void Passes::run(llvm::Function& function, const char* pipeline) {
  run_built(function, [&](llvm::PassBuilder& builder) {
    llvm::FunctionPassManager passes;
    llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
    return passes;
  });
}

}  // namespace reprise::cpu
