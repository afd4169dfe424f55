// Walks the ops backwards. A launch can always be delayed until just before the nearest group that
// depends on it, and joins that group if they can run element by element.
#include <algorithm>

#include <absl/container/inlined_vector.h>

#include "graph/hash_map.h"
#include "replay/passes/passes.h"

namespace reprise {
namespace {

// These bound a fused kernel, so that compile time is linear in the recording.
constexpr size_t kMaxStages = 128;
constexpr size_t kMaxOperands = 512;
constexpr size_t kMaxSourceBytes = 256 << 10;
constexpr int kMaxBuffers = 48;
// Merging saves only a launch, so it must not cost registers or prefetch streams.
constexpr size_t kMaxMergedSourceBytes = 2 << 10;
constexpr int kMaxMergedBuffers = 12;

// How a group uses one slot.
struct SlotUse {
  Operand range;
  bool written;
  // Every mention is element by element, and of `range`.
  bool aligned;
};

// Whether each element of the work touches only the very element that it does in `range`.
bool lines_up(const Operand& operand, const Operand& range) {
  return operand.per_element && operand.same_range(range) && operand.item_rank == range.item_rank;
}

struct OpenGroup {
  auto place_of(SlotId slot) const {
    return std::ranges::lower_bound(uses, slot, std::greater(),
                                    [](const SlotUse& use) { return use.range.slot; });
  }

  const SlotUse* find(SlotId slot) const {
    const auto place = place_of(slot);
    return place != uses.end() && place->range.slot == slot ? &*place : nullptr;
  }

  Group group;
  // By descending slot, which is much the order in which they are met.
  absl::InlinedVector<SlotUse, 3> uses;
  // The launch that joined last, which runs first.
  const Kernel* kernel = nullptr;
  bool reduces = false;
  size_t operands = 0;
  size_t source_bytes = 0;
  int buffers = 0;
};

// Groups are numbered from the end of the recording, so a higher number runs earlier.
struct LaterUses {
  int nearest = -1;
  int nearest_writer = -1;
  bool several_groups = false;
};

// Equal for launches that are sure to run over the same shape.
uint64_t shape_key(ExprId width, AxesId shape) {
  return shape == kFlat ? width : uint64_t{shape} << 32;
}

const Kernel* kernel_of(const Op& op) {
  const auto* launch = std::get_if<Launch>(&op.kind);
  return launch != nullptr ? launch->kernel.get() : nullptr;
}

const char* why_alone(const Kernel& kernel) {
  if (kernel.source().fast_math) return "fast math would change bits when fused";
  if (kernel.signature().raises) return "it uses rp::Ref, rp::Stack or assert";
  if (kernel.signature().prints) return "it prints";
  return nullptr;
}

class Grouper {
 public:
  Grouper(Draft& draft, FusionPolicy policy, const Backend& backend)
      : draft_(draft),
        policy_(policy),
        backend_(backend),
        is_private_(draft.private_slots()),
        later_(is_private_.size()) {}

  std::vector<Group> run() && {
    groups_.reserve(draft_.nodes.size());
    for (auto node = draft_.nodes.rbegin(); node != draft_.nodes.rend(); ++node) place(*node);
    std::vector<Group> result;
    result.reserve(groups_.size());
    for (auto open = groups_.rbegin(); open != groups_.rend(); ++open) {
      std::ranges::reverse(open->group.nodes);
      result.push_back(std::move(open->group));
    }
    return result;
  }

 private:
  void place(Node& node) {
    const Op& op = draft_.op(node);
    const char* refusal = nullptr;
    if (kernel_of(op) != nullptr) {
      const int dependent = nearest_dependent(node);
      if (dependent >= 0) {
        refusal = why_not_fuse(node, dependent);
        if (refusal == nullptr) refusal = why_not_delay(node, dependent);
        if (refusal == nullptr) return join(node, dependent);
      }
      const auto peer = latest_of_shape_.find(shape_key(op.width, op.shape));
      if (peer != latest_of_shape_.end() && peer->second > dependent &&
          can_merge(node, groups_[peer->second]) && why_not_delay(node, peer->second) == nullptr) {
        return join(node, peer->second);
      }
      latest_of_shape_[shape_key(op.width, op.shape)] = static_cast<int>(groups_.size());
    } else if (std::holds_alternative<ForeignLaunch>(op.kind) && nearest_dependent(node) >= 0) {
      refusal = "it is a foreign kernel";
    }
    if (op.is_control) barrier_ = static_cast<int>(groups_.size());
    OpenGroup& open = groups_.emplace_back();
    open.group = {.width = op.width, .shape = op.shape, .unfused = refusal};
    if (op.fusion == Traits::Fusion::kReduction) {
      open.reduces = backend_.fuses_reduction(node.operands[Reduce::kBlock].size != kZero);
      open.group.width = node.operands[Reduce::kIn].size;
      open.group.shape = node.operands[Reduce::kIn].axes;
      node.operands[Reduce::kIn].per_element = true;
    }
    join(node, static_cast<int>(groups_.size()) - 1);
  }

  int nearest_dependent(const Node& node) const {
    int nearest = barrier_;
    for (const Operand& operand : node.operands) {
      if (!operand.is_buffer()) continue;
      const LaterUses& later = later_[operand.slot];
      nearest = std::max(nearest, writes(operand.access) ? later.nearest : later.nearest_writer);
    }
    return nearest;
  }

  // Whether nothing but `group` sees the slot from here on, so that it needs no store.
  bool ends_in(const Operand& operand, int group) const {
    const LaterUses& later = later_[operand.slot];
    return is_private_[operand.slot] && !later.several_groups &&
           (later.nearest == group || later.nearest < 0);
  }

  // After a fault, all of a fused kernel runs on with zeros, and no later step runs.
  const char* why_not_delay(const Node& node, int group) const {
    if (draft_.can_fail(node) && nearest_needing_success_ >= group) {
      return "it can fail, and a later op writes an input or does not check its indices";
    }
    const bool may_be_lost = nearest_failing_ > group && draft_.writes_input(node);
    return may_be_lost ? "it writes an input, and an op in between can fail" : nullptr;
  }

  const char* why_not_share_kernel(const Node& node, const OpenGroup& open) const {
    const Kernel& kernel = *kernel_of(draft_.op(node));
    if (const char* why = why_alone(kernel)) return why;
    if (open.kernel != nullptr) {
      if (why_alone(*open.kernel) != nullptr) return "the next kernel cannot be fused";
      if ((kernel.needs_own_unit() || open.kernel->needs_own_unit()) &&
          kernel.text_digest() != open.kernel->text_digest()) {
        return "a source has preprocessor directives or C linkage";
      }
    }
    const bool full = open.group.nodes.size() >= kMaxStages || open.buffers >= kMaxBuffers ||
                      open.operands + node.operands.size() > kMaxOperands ||
                      open.source_bytes + kernel.source().text.size() > kMaxSourceBytes;
    return full ? "the fused kernel is at its size limit" : nullptr;
  }

  const char* why_not_fuse(const Node& node, int group) const {
    const OpenGroup& open = groups_[group];
    if (group == barrier_) return "a loop or a branch begins or ends next";
    if (open.kernel == nullptr && !open.reduces)
      return "the next op that depends on it is no launch";
    if (!(open.kernel == nullptr ? policy_.reductions : policy_.chains)) return "the pass is off";
    if (const char* why = why_not_share_kernel(node, open)) return why;

    for (const Operand& operand : node.operands) {
      const SlotUse* const use = open.find(operand.slot);
      if (use == nullptr || !(use->written || writes(operand.access))) continue;
      if (!use->aligned || !lines_up(operand, use->range)) {
        return "a shared buffer is not used element by element";
      }
    }
    if (open.kernel == nullptr && !produces_reduction_input(node, group)) {
      return "the reduction's input is needed in memory";
    }
    const Op& op = draft_.op(node);
    if (shape_key(op.width, op.shape) == shape_key(open.group.width, open.group.shape))
      return nullptr;
    if (open.kernel != nullptr && may_repeat(node, group)) return nullptr;
    return op.shape == kFlat && open.group.shape == kFlat ? "the widths may differ"
                                                          : "the shapes may differ";
  }

  bool produces_reduction_input(const Node& node, int group) const {
    const Operand& in = groups_[group].group.nodes[0].operands[Reduce::kIn];
    return ends_in(in, group) && std::ranges::any_of(node.operands, [&](const Operand& operand) {
             return writes(operand.access) && operand.same_range(in);
           });
  }

  // A launch whose result the group reads element by element has the group's shape, or broadcasts
  // to it. In the second case fusing repeats it, which only a pure function survives.
  bool may_repeat(const Node& node, int group) const {
    const Op& op = draft_.op(node);
    if (kernel_of(op)->uses_index() || op.can_fault || op.width == kOne) return false;
    const Sizes& sizes = draft_.recording.sizes;
    if (rank_of({.axes = op.shape}, sizes) !=
        rank_of({.axes = groups_[group].group.shape}, sizes)) {
      return false;
    }
    bool feeds_group = false;
    for (const Operand& operand : node.operands) {
      if (!writes(operand.access)) continue;
      if (!operand.per_element || !ends_in(operand, group)) return false;
      feeds_group |= groups_[group].find(operand.slot) != nullptr;
    }
    return feeds_group;
  }

  bool can_merge(const Node& node, const OpenGroup& open) const {
    const auto is_small = [](const Kernel& kernel) {
      return kernel.source().text.size() <= kMaxMergedSourceBytes;
    };
    return policy_.merging && is_small(*kernel_of(draft_.op(node))) && is_small(*open.kernel) &&
           open.buffers + static_cast<int>(node.operands.size()) <= kMaxMergedBuffers &&
           why_not_share_kernel(node, open) == nullptr;
  }

  void add_use(const Operand& operand, int group) {
    OpenGroup& open = groups_[group];
    const bool is_new = open.find(operand.slot) == nullptr;
    const auto index = open.place_of(operand.slot) - open.uses.begin();
    if (is_new) open.uses.insert(open.uses.begin() + index, {operand, false, true});
    SlotUse& use = open.uses[index];
    use.written |= writes(operand.access);
    use.aligned &= lines_up(operand, use.range);
    if (is_new) {
      ++open.buffers;
    } else if (operand.access == Access::kWrite && ends_in(operand, group)) {
      --open.buffers;
    }
  }

  void join(const Node& node, int group) {
    OpenGroup& open = groups_[group];
    open.kernel = kernel_of(draft_.op(node));
    if (draft_.can_fail(node)) nearest_failing_ = std::max(nearest_failing_, group);
    if (draft_.needs_success(node)) {
      nearest_needing_success_ = std::max(nearest_needing_success_, group);
    }
    open.operands += node.operands.size();
    if (open.kernel != nullptr) open.source_bytes += open.kernel->source().text.size();
    for (const Operand& operand : node.operands) {
      if (!operand.is_buffer()) continue;
      // Nothing joins a full group, and the buffers of a whole loop would take long to list.
      if (open.operands <= kMaxOperands) add_use(operand, group);
      LaterUses& later = later_[operand.slot];
      later.several_groups |= later.nearest >= 0 && later.nearest != group;
      later.nearest = std::max(later.nearest, group);
      if (writes(operand.access)) later.nearest_writer = std::max(later.nearest_writer, group);
    }
    open.group.nodes.push_back(node);
  }

  Draft& draft_;
  const FusionPolicy policy_;
  const Backend& backend_;
  const std::vector<bool> is_private_;
  std::vector<LaterUses> later_;
  std::vector<OpenGroup> groups_;
  HashMap<uint64_t, int> latest_of_shape_;
  int barrier_ = -1;
  int nearest_failing_ = -1;
  int nearest_needing_success_ = -1;
};

}  // namespace

std::vector<Group> group_nodes(Draft& draft, FusionPolicy policy, const Backend& backend) {
  return Grouper(draft, policy, backend).run();
}

}  // namespace reprise
