#include "backends/cpu/jit/forms.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "backends/cpu/jit/arithmetic.h"
#include "backends/cpu/jit/check_hoisting.h"
#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/collisions.h"
#include "backends/cpu/jit/cost.h"
#include "backends/cpu/jit/division.h"
#include "backends/cpu/jit/dummy_element.h"
#include "backends/cpu/jit/element_loop.h"
#include "backends/cpu/jit/interruption.h"
#include "backends/cpu/jit/lanes/lane_form.h"
#include "backends/cpu/jit/lanes/obstacles.h"
#include "backends/cpu/jit/lanes/selection.h"
#include "backends/cpu/jit/small_vectors.h"
#include "backends/cpu/jit/updates.h"
#include "graph/error.h"

namespace reprise::cpu {
namespace {

using OwnedModule = std::unique_ptr<llvm::Module>;

// Of the guessed time in lanes over that without. Between these both forms are built, to be timed.
// A loop leaves more to doubt: its trips, and how they differ between lanes.
constexpr float kSurelyFaster = 0.45F;
constexpr float kSurelySlower = 1.5F;
constexpr float kSurelySlowerWithLoops = 3;
// Until they are timed, lanes must promise this much.
constexpr float kLikelyFaster = 0.7F;

// They are the weakness of the form in lanes, which this one is to make up for.
void avoid_gathers(llvm::Module& module) {
  for (llvm::Function& function : module) {
    const llvm::StringRef features = function.getFnAttribute("target-features").getValueAsString();
    if (!function.isDeclaration() && !features.empty())
      function.addFnAttr("target-features",
                         (features + ",+prefer-no-gather,+prefer-no-scatter").str());
  }
}

class FormBuilder {
 public:
  FormBuilder(bool fast_math, const Host& host, Passes& passes)
      : fast_math_(fast_math), host_(host), passes_(passes) {}

  Forms run(OwnedModule plain) {
    mark_rows(*plain);
    mark_retry_loops(*plain);
    OwnedModule atomic = mark_updates(*plain) ? llvm::CloneModule(*plain) : nullptr;
    simplify(*plain);
    const float shared_updates = atomic != nullptr ? shared_updates_of(*plain) : 0;
    finish_body(*plain);
    if (shared_updates == 0) {
      atomic = nullptr;
    } else {
      make_updates_atomic(*atomic);
      simplify(*atomic);
      finish_body(*atomic);
    }
    llvm::Function& body = *plain->getFunction(kBody);
    const bool has_own_atomics = has_atomics(body);
    if (has_own_atomics) {
      if (atomic == nullptr) atomic = llvm::CloneModule(*plain);
      make_atomics_plain(body);
      passes_.run(body, "gvn,instcombine<no-verify-fixpoint>,jump-threading,simplifycfg");
    }

    LaneForm lanes(llvm::CloneModule(atomic != nullptr ? *atomic : *plain), passes_, host_);
    forms_.remark = host_.lanes == Lanes::kNever ? "REPRISE_CPU_LANES is never" : lanes.remark();
    const auto [has_scalar, has_lanes] = forms_for(lanes, shared_updates != 0);
    const bool is_shared = atomic != nullptr;
    Cost& cost = forms_.cost = {kNanosecondsPerWeight * lanes.weight(), lanes.has_loops()};
    if (has_scalar) {
      cost = add_scalar(std::move(plain), "rp_entry", shared_updates != 0);
      if (is_shared) add_scalar(std::move(atomic), "rp_shared_entry", false);
    }
    cost.shared_updates = shared_updates;
    cost.has_atomics = has_own_atomics ? 1 : 0;
    if (!has_lanes) return std::move(forms_);

    cost.lanes = lanes.lanes();
    cost.lanes_nanoseconds = kNanosecondsPerWeight * lanes.weight();
    if (has_scalar)
      cost.least_lanes_width = lanes.ratio() < kLikelyFaster
                                   ? 1 + uint32_t(lanes.ratio() * float(cost.lanes))
                                   : UINT32_MAX;
    add_lanes(std::move(lanes), has_scalar ? "rp_lanes_" : "rp_", is_shared);
    return std::move(forms_);
  }

 private:
  // Whether to build the scalar form, and whether the one in lanes.
  std::pair<bool, bool> forms_for(const LaneForm& lanes, bool is_shared) const {
    if (!lanes.is_possible() || host_.lanes == Lanes::kNever) return {true, false};
    if (host_.lanes == Lanes::kAlways) return {false, true};
    if (lanes.has_open_loops()) return {true, lanes.ratio() < kSurelySlowerWithLoops};
    return {is_shared || lanes.ratio() > kSurelyFaster,
            lanes.ratio() < (lanes.has_loops() ? kSurelySlowerWithLoops : kSurelySlower)};
  }

  void simplify(llvm::Module& module) {
    passes_.prepare(module, false);
    passes_.simplify(module);
    split_small_vectors(*module.getFunction(kBody), passes_);
    choose_members(module);
  }

  float shared_updates_of(const llvm::Module& module) {
    const OwnedModule copy = llvm::CloneModule(module);
    llvm::StripDebugInfo(*copy);
    inline_scalar_loop(*copy, passes_);
    return count_shared_updates(*copy);
  }

  void finish_body(llvm::Module& module) const {
    remove_update_markers(module);
    bypass_dummy(module);
    if (fast_math_) return;
    for (llvm::Function& function : module) {
      if (!function.isDeclaration()) canonicalise_nans(function);
    }
  }

  // LLVM may make a reduction in lanes of an update that all elements make to one place.
  Cost add_scalar(OwnedModule module, const char* name, bool may_reduce) {
    llvm::StripDebugInfo(*module);
    llvm::Function& body = *module->getFunction(kBody);
    if (!hoist_checks(body, passes_).empty()) passes_.run(body, "instsimplify,simplifycfg");
    remove_passed_checks(body);
    multiply_to_divide(body, /*in_lanes=*/false);
    avoid_gathers(*module);
    inline_scalar_loop(*module, passes_, may_reduce && host_.lanes != Lanes::kNever);
    passes_.finish(*module);
    const Cost cost = estimate_cost(*module->getFunction("rp_entry"));
    finish_entry(*module, cost.is_open_ended != 0).setName(name);
    link(std::move(module));
    return cost;
  }

  // One thread's lanes take turns at an update or an atomic too, but need no lock.
  void add_lanes(LaneForm lanes, const std::string& prefix, bool is_shared) {
    const bool has_loops = lanes.has_loops();
    const unsigned lane_bits = lanes.lane_bits();
    OwnedModule module = std::move(lanes).build();
    passes_.finish(*module, /*packs_scalars=*/false);
    llvm::Function& entry = finish_entry(*module, has_loops);
    prepare_for_selection(entry, lane_bits, host_);
    entry.setName(prefix + "entry");
    if (is_shared) {
      llvm::ValueToValueMapTy copies;
      llvm::CloneFunction(&entry, copies)->setName(prefix + "shared_entry");
      make_atomics_plain(entry);
    }
    link(std::move(module));
  }

  static llvm::Function& finish_entry(llvm::Module& module, bool is_open_ended) {
    llvm::Function& entry = *module.getFunction("rp_entry");
    if (is_open_ended) make_interruptible(entry);
    expand_checks(entry);
    return entry;
  }

  void link(OwnedModule module) {
    if (forms_.module == nullptr) {
      forms_.module = std::move(module);
    } else if (llvm::Linker::linkModules(*forms_.module, std::move(module))) {
      fail(RP_ERROR_INTERNAL, "cannot link the forms of a kernel");
    }
  }

  const bool fast_math_;
  const Host& host_;
  Passes& passes_;
  Forms forms_;
};

}  // namespace

Forms build_forms(OwnedModule module, bool fast_math, const Host& host, Passes& passes) {
  return FormBuilder(fast_math, host, passes).run(std::move(module));
}

Forms build_foreign_form(OwnedModule module, const Host& host, Passes& passes) {
  mark_foreign_loop(*module);
  passes.prepare(*module, true);
  passes.simplify(*module);
  llvm::Function& entry = *module->getFunction("rp_entry");
  prepare_foreign_loop(entry, host);
  passes.finish(*module);
  const Cost cost = estimate_cost(entry);
  if (cost.is_open_ended != 0) make_interruptible(entry);
  return {std::move(module), cost};
}

}  // namespace reprise::cpu
