#include "backends/cpu/jit/foreign_check.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/IPO/Inliner.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "backends/cpu/jit/foreign_accesses.h"
#include "backends/cpu/jit/jit.h"
#include "graph/limits.h"

namespace reprise::cpu {
namespace {

// Of numbers that are not negative, if their difference settles it.
std::optional<bool> compare_sizes(llvm::ScalarEvolution& sizes, llvm::ICmpInst::Predicate test,
                                  const llvm::SCEV* a, const llvm::SCEV* b) {
  if (!sizes.isKnownNonNegative(a) || !sizes.isKnownNonNegative(b)) return std::nullopt;
  return sizes.evaluatePredicate(test, sizes.getMinusSCEV(a, b), sizes.getZero(a->getType()));
}

// Settles the maximum that a loop's count has in case its range is empty.
struct LargerOperand : llvm::SCEVRewriteVisitor<LargerOperand> {
  using SCEVRewriteVisitor::SCEVRewriteVisitor;

  // NOLINTNEXTLINE(readability-identifier-naming)
  const llvm::SCEV* visitSMaxExpr(const llvm::SCEVSMaxExpr* max) {
    for (const unsigned larger : {0, 1}) {
      if (max->getNumOperands() == 2 &&
          compare_sizes(SE, llvm::ICmpInst::ICMP_SGE, max->getOperand(larger),
                        max->getOperand(1 - larger)) == true) {
        return max->getOperand(larger);
      }
    }
    return max;
  }
};

// A copy of a function with its calls inlined and its variables in registers, but otherwise as its
// front end wrote it. One call of it is to work on the elements from `first` to `first + more`.
class Specimen {
 public:
  Specimen(const llvm::Function& original, const std::vector<ForeignParam>& params)
      : module_(llvm::CloneModule(*original.getParent())) {
    module_->getFunction("rp_entry")->deleteBody();
    for (llvm::Function& function : *module_) {
      function.removeFnAttr(llvm::Attribute::NoInline);
      for (llvm::User* user : function.users()) {
        if (auto* call = llvm::dyn_cast<llvm::CallBase>(user))
          call->removeFnAttr(llvm::Attribute::NoInline);
      }
    }
    add_caller(*module_->getFunction(original.getName()), params);
    simplify();
    sizes_ = &functions_.getResult<llvm::ScalarEvolutionAnalysis>(*function_);

    const auto bounded = [&](size_t place, bool is_used) {
      llvm::Value* argument = function_->getArg(params.size() + place);
      return is_used ? sizes_->getZeroExtendExpr(sizes_->getSCEV(argument), i64())
                     : sizes_->getZero(i64());
    };
    const auto has = [&](ForeignKind kind) {
      return std::ranges::count(params, kind, &ForeignParam::kind) > 0;
    };
    first_ = bounded(0, has(ForeignKind::kIndex) || has(ForeignKind::kBegin));
    more_ = bounded(1, !has(ForeignKind::kIndex));
  }

  llvm::Function& function() const { return *function_; }

  // The block that leads to the access being made for each element of the call in turn, or null.
  // The elements are taken to be of the access's own size.
  const llvm::BasicBlock* sweep_of(llvm::Instruction& access, size_t param) {
    const llvm::SCEV* size = sizes_->getConstant(i64(), bytes_of(access));
    const llvm::SCEV* start = sizes_->getAddExpr(sizes_->getSCEV(function_->getArg(param)),
                                                 sizes_->getMulExpr(size, first_));
    const llvm::SCEV* address = sizes_->getSCEV(llvm::getLoadStorePointerOperand(&access));
    if (more_->isZero()) return address == start ? access.getParent() : nullptr;

    const auto* walk = llvm::dyn_cast<llvm::SCEVAddRecExpr>(address);
    if (walk == nullptr || walk->getStart() != start || walk->getStepRecurrence(*sizes_) != size) {
      return nullptr;
    }
    const llvm::Loop& loop = *walk->getLoop();
    const llvm::BasicBlock* latch = loop.getLoopLatch();
    const llvm::SCEV* repeats = sizes_->getBackedgeTakenCount(&loop);
    const auto& dominators = functions_.getResult<llvm::DominatorTreeAnalysis>(*function_);
    const bool is_complete = latch != nullptr && loop.getExitingBlock() == latch &&
                             dominators.dominates(access.getParent(), latch) &&
                             !llvm::isa<llvm::SCEVCouldNotCompute>(repeats) &&
                             low_half(LargerOperand(*sizes_).visit(repeats)) == low_half(more_);
    return is_complete ? loop.getHeader() : nullptr;
  }

  // Whether a call can return without entering any of the blocks.
  bool can_avoid(llvm::SmallPtrSet<const llvm::BasicBlock*, 8> blocks) const {
    std::vector<const llvm::BasicBlock*> open{&function_->getEntryBlock()};
    while (!open.empty()) {
      const llvm::BasicBlock* block = open.back();
      open.pop_back();
      if (!blocks.insert(block).second) continue;
      const llvm::Instruction* end = block->getTerminator();
      if (llvm::isa<llvm::ReturnInst>(end)) return true;
      if (const std::optional<bool> taken = outcome_of(*end)) {
        open.push_back(end->getSuccessor(*taken ? 0 : 1));
      } else {
        llvm::append_range(open, llvm::successors(block));
      }
    }
    return false;
  }

  uint64_t bytes_of(llvm::Instruction& access) const {
    return module_->getDataLayout()
        .getTypeStoreSize(llvm::getLoadStoreType(&access))
        .getKnownMinValue();
  }

 private:
  llvm::Type* i64() const { return llvm::Type::getInt64Ty(module_->getContext()); }

  const llvm::SCEV* low_half(const llvm::SCEV* value) const {
    return sizes_->getTruncateOrZeroExtend(value, llvm::Type::getInt32Ty(module_->getContext()));
  }

  // It takes the function's parameters, then `first` and `more`, which are too narrow to overflow.
  void add_caller(llvm::Function& callee, const std::vector<ForeignParam>& params) {
    llvm::IRBuilder<> builder(module_->getContext());
    llvm::SmallVector<llvm::Type*> types(callee.getFunctionType()->params());
    types.append(2, builder.getIntNTy(std::countr_zero(uint64_t{kCoveredWidth})));
    function_ = llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), types, false),
                                       llvm::Function::ExternalLinkage, "rp_specimen", *module_);
    builder.SetInsertPoint(llvm::BasicBlock::Create(module_->getContext(), "", function_));
    const bool is_called_once = std::ranges::none_of(params, &ForeignParam::splits_width);
    llvm::SmallVector<llvm::Value*> arguments;
    for (const ForeignParam& param : params) {
      llvm::Value* given = function_->getArg(arguments.size());
      const auto widened = [&](size_t place) {
        return builder.CreateZExt(function_->getArg(params.size() + place), given->getType());
      };
      const auto count = [&] {
        return builder.CreateAdd(widened(1), llvm::ConstantInt::get(given->getType(), 1), "", true,
                                 true);
      };
      if (param.kind == ForeignKind::kEnd) {
        arguments.push_back(builder.CreateAdd(widened(0), count(), "", true, true));
      } else if (param.splits_width()) {
        arguments.push_back(widened(0));
      } else {
        arguments.push_back(param.kind == ForeignKind::kWidth && is_called_once ? count() : given);
      }
    }
    callee.addFnAttr(llvm::Attribute::AlwaysInline);
    builder.CreateCall(&callee, arguments)->setCallingConv(callee.getCallingConv());
    builder.CreateRetVoid();
  }

  // None of these passes changes the type of an access.
  void simplify() {
    constexpr int kThreshold = 5000;
    builder_.registerModuleAnalyses(modules_);
    builder_.registerCGSCCAnalyses(call_graph_);
    builder_.registerFunctionAnalyses(functions_);
    builder_.registerLoopAnalyses(loops_);
    builder_.crossRegisterProxies(loops_, functions_, call_graph_, modules_);
    llvm::ModulePassManager passes;
    llvm::cantFail(builder_.parsePassPipeline(passes, "inferattrs,function(sroa)"));
    passes.addPass(llvm::ModuleInlinerWrapperPass(llvm::getInlineParams(kThreshold)));
    llvm::cantFail(builder_.parsePassPipeline(
        passes, "function(sroa,early-cse,sccp,simplifycfg,loop(loop-rotate),instsimplify)"));
    passes.run(*module_, modules_);
  }

  std::optional<bool> outcome_of(const llvm::Instruction& end) const {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(&end);
    if (branch == nullptr || !branch->isConditional()) return std::nullopt;
    const auto* test = llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition());
    if (test == nullptr || !test->getOperand(0)->getType()->isIntegerTy()) return std::nullopt;
    return compare_sizes(*sizes_, test->getSignedPredicate(), sizes_->getSCEV(test->getOperand(0)),
                         sizes_->getSCEV(test->getOperand(1)));
  }

  const std::unique_ptr<llvm::Module> module_;
  llvm::PassBuilder builder_;
  llvm::LoopAnalysisManager loops_;
  llvm::FunctionAnalysisManager functions_;
  llvm::CGSCCAnalysisManager call_graph_;
  llvm::ModuleAnalysisManager modules_;
  llvm::Function* function_ = nullptr;
  llvm::ScalarEvolution* sizes_ = nullptr;
  const llvm::SCEV* first_ = nullptr;
  const llvm::SCEV* more_ = nullptr;
};

// Only a vector's counts, as the processor takes any other access at any address.
uint8_t alignment_of_accesses(const BufferAccesses& buffer) {
  uint64_t bytes = 0;
  for (llvm::Instruction* access : buffer.own) {
    if (!llvm::getLoadStoreType(access)->isVectorTy()) continue;
    bytes = std::max(bytes, llvm::getLoadStoreAlignment(access).value());
  }
  return buffer.may_be_compared ? 0 : std::min<uint64_t>(bytes, limits::kAlignment);
}

void export_bytes(llvm::Module& module, const char* name, const std::string& bytes) {
  llvm::Constant* value = llvm::ConstantDataArray::getString(module.getContext(), bytes);
  auto* global = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(name, value->getType()));
  global->setInitializer(value);
  global->setConstant(true);
  llvm::appendToUsed(module, {global});
}

}  // namespace

void check_foreign_function(llvm::Function& function, const ForeignSource& source) {
  Specimen specimen(function, source.params);
  std::vector<BufferAccesses> buffers = find_accesses(specimen.function(), source.params);
  std::vector<Finding> findings(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const ForeignParam& param = source.params[i];
    llvm::SmallPtrSet<const llvm::BasicBlock*, 8> sweeps;
    for (llvm::Instruction* access : buffers[i].own) {
      const llvm::BasicBlock* sweep =
          param.has_launch_width() ? specimen.sweep_of(*access, i) : nullptr;
      if (sweep == nullptr) continue;
      const uint64_t bytes = specimen.bytes_of(*access);
      buffers[i].evidence.add_size(bytes);
      if (std::cmp_equal(bytes, size_of(param.type))) sweeps.insert(sweep);
    }
    if (param.is_pointer()) buffers[i].evidence.check(source, i);
    const bool is_only_written = param.kind == ForeignKind::kOut && !buffers[i].may_be_read;
    findings[i].is_covered = is_only_written && !specimen.can_avoid(sweeps) ? 1 : 0;
    findings[i].needs_address = buffers[i].is_followed && !buffers[i].may_be_compared ? 1 : 0;
    findings[i].is_only_read = buffers[i].may_be_written ? 0 : 1;
    findings[i].alignment = alignment_of_accesses(buffers[i]);
  }
  export_bytes(*function.getParent(), "rp_findings",
               {reinterpret_cast<const char*>(findings.data()), findings.size() * sizeof(Finding)});
}

}  // namespace reprise::cpu
