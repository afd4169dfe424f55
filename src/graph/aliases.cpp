#include "graph/aliases.h"

#include <algorithm>
#include <map>
#include <set>

namespace reprise {
namespace {

// What a plan takes to compare the addresses of two ranges, besides the names in its message.
constexpr size_t kOverlapCheckBytes = 512;

// For each slot, whether it is written.
using Footprint = std::map<SlotId, bool>;

bool is_carried(const Slot& slot) { return slot.origin == Slot::Origin::kCarried; }

// The slots that have the memory of a buffer.
std::span<const SlotId> memory_of(const Recording& recording, const Operand& buffer) {
  const Slot& slot = recording.slots[buffer.slot];
  return is_carried(slot) ? std::span(slot.roots) : std::span(&buffer.slot, 1);
}

void add_implied(Recording& recording, Op& op, const Footprint& footprint) {
  recording.sizes.charge(4 * sizeof(Operand) * footprint.size());
  op.first_unpassed = std::min<size_t>(op.first_unpassed, op.operands.size());
  for (const auto [id, is_written] : footprint) {
    const Slot& slot = recording.slots[id];
    op.operands.push_back({.type = slot.type,
                           .kind = Kind::kBuffer,
                           .access = is_written ? Access::kScatter : Access::kRead,
                           .is_implied = true,
                           .slot = id,
                           .size = slot.width});
  }
}

class RootFinder {
 public:
  RootFinder(Recording& recording, uint32_t first_region)
      : recording_(recording), regions_(recording.regions), first_region_(first_region) {}

  void run() {
    for (uint32_t region = first_region_; region < regions_.size(); ++region) add_flows(region);
    while (!pending_.empty()) {
      const auto [slot, root] = pending_.back();
      pending_.pop_back();
      for (const Flow& flow : flows_[slot]) follow(flow, root);
    }
    for (uint32_t region = first_region_; region < regions_.size(); ++region) find_holders(region);
    for (auto& [slot, ring] : rings_) add_spares(ring);
    for (const auto& [slot, roots] : roots_) set_roots(slot, roots);
    for (auto& [slot, ring] : rings_) recording_.rings.push_back(std::move(ring));
  }

 private:
  struct Root {
    friend auto operator<=>(const Root&, const Root&) = default;

    SlotId slot;
    // It is the memory that the slot had on an earlier trip, and so not what it has now.
    bool is_earlier;
  };

  struct Flow {
    SlotId to;
    // The loop whose next trip it leads to, or kNone.
    uint32_t loop;
  };

  bool is_made_in(uint32_t region, SlotId slot) const {
    return recording_.slots[slot].origin == Slot::Origin::kTemporary &&
           regions_[region].holds(slot);
  }

  void follow(const Flow& flow, Root root) {
    recording_.sizes.charge(8 * sizeof(Root));
    root.is_earlier |= flow.loop != kNone && is_made_in(flow.loop, root.slot);
    if (roots_[flow.to].insert(root).second) pending_.emplace_back(flow.to, root);
  }

  void add_flows(std::span<const Operand> to, std::span<const Operand> from, uint32_t loop) {
    for (size_t i = 0; i < to.size(); ++i) {
      if (to[i].slot == from[i].slot) continue;
      const Flow flow{to[i].slot, loop};
      flows_[from[i].slot].push_back(flow);
      for (const SlotId slot : memory_of(recording_, from[i])) follow(flow, {slot, false});
    }
  }

  void add_flows(uint32_t index) {
    const Region& region = regions_[index];
    const auto operands = [&](int part) {
      return std::span(recording_.ops[region.ops[part]].operands);
    };
    if (region.is_loop) {
      add_flows(region.state, operands(Region::kBegin), kNone);
      add_flows(region.state, operands(Region::kEnd), index);
      add_flows(region.results, region.state, kNone);
    } else {
      add_flows(region.results, operands(Region::kMiddle), kNone);
      add_flows(region.results, operands(Region::kEnd), kNone);
    }
  }

  // Outer loops come first. Whatever leaves a loop passes through its state, so the last loop that
  // holds a slot is the innermost around it.
  void find_holders(uint32_t loop) {
    for (const Operand& entry : regions_[loop].state) {
      if (!entry.is_buffer() || !regions_[loop].holds(entry.slot)) continue;
      for (const Root root : roots_[entry.slot]) {
        if (!root.is_earlier || !is_made_in(loop, root.slot)) continue;
        Ring& ring = rings_.try_emplace(root.slot, Ring{.slot = root.slot, .outermost_loop = loop})
                         .first->second;
        ring.holders.push_back(entry.slot);
        ring.innermost_loop = loop;
      }
    }
  }

  void add_spares(Ring& ring) {
    Slots& slots = recording_.slots;
    const size_t count = ring.holders.size();
    recording_.sizes.charge(count * (sizeof(Slot) + slots[ring.slot].name.size() + 64 * count));
    slots[ring.slot].stage =
        recording_.ops[regions_[ring.innermost_loop].ops[Region::kBegin]].stage + 1;
    while (ring.spares.size() < count) {
      const Slot& slot = slots[ring.slot];
      ring.spares.push_back(static_cast<SlotId>(slots.size()));
      slots.push_back({slot.origin, slot.type, slot.width, "a spare for " + slot.name});
    }
  }

  // Within its loop, the whole ring is alive and one spare stands for all that earlier trips wrote.
  void set_roots(SlotId slot, const std::set<Root>& found) {
    std::set<SlotId> roots;
    for (const Root root : found) {
      const Ring* ring = root.is_earlier ? &rings_.at(root.slot) : nullptr;
      if (ring != nullptr && regions_[ring->outermost_loop].holds(slot)) {
        roots.insert(ring->spares[0]);
        continue;
      }
      roots.insert(root.slot);
      if (ring == nullptr) continue;
      recording_.sizes.charge(8 * sizeof(Root) * ring->spares.size());
      roots.insert(ring->spares.begin(), ring->spares.end());
    }
    recording_.slots[slot].roots.assign(roots.begin(), roots.end());
  }

  Recording& recording_;
  const std::vector<Region>& regions_;
  const uint32_t first_region_;
  // By the slot that they leave.
  std::map<SlotId, std::vector<Flow>> flows_;
  std::map<SlotId, std::set<Root>> roots_;
  std::vector<std::pair<SlotId, Root>> pending_;
  std::map<SlotId, Ring> rings_;
};

Footprint footprint_of(Recording& recording, const Region& region) {
  Footprint footprint;
  for (uint32_t op = region.ops[Region::kBegin]; op <= region.ops[Region::kEnd]; ++op) {
    recording.sizes.charge(recording.ops[op].operands.size());
    for (const Operand& operand : recording.ops[op].operands) {
      if (!operand.is_buffer()) continue;
      const Slot& slot = recording.slots[operand.slot];
      const bool is_local = slot.origin == Slot::Origin::kTemporary && region.holds(operand.slot);
      if (!is_local && !is_carried(slot)) footprint[operand.slot] |= writes(operand.access);
    }
  }
  return footprint;
}

}  // namespace

void resolve_op(Recording& recording, Op& op) {
  Footprint footprint;
  for (const Operand& operand : op.operands) {
    if (!operand.is_buffer() || operand.access == Access::kAddress) continue;
    const Slot& slot = recording.slots[operand.slot];
    if (!is_carried(slot)) continue;
    if (slot.read_as_struct) {
      fail(RP_ERROR_TYPE, op.title, ": ", slot.name,
           " may be one of several buffers, so it cannot ",
           "be a kernel's struct; make the aggregate where it is used");
    }
    recording.sizes.charge(slot.roots.size());
    for (const SlotId id : slot.roots) {
      footprint[id] |= writes(operand.access);
      if (!writes(operand.access)) continue;
      Slot& root = recording.slots[id];
      if (root.origin == Slot::Origin::kConstant) {
        fail(RP_ERROR_STATE, op.title, ": writes ", slot.name, ", which may be ", root.name,
             "; pass it as an input, or write to a copy");
      }
      root.written = true;
    }
  }
  if (!footprint.empty()) add_implied(recording, op, footprint);

  std::erase_if(op.rivals, [&](const Rivals& rivals) {
    const std::span<const SlotId> others = memory_of(recording, rivals.b);
    recording.sizes.charge(memory_of(recording, rivals.a).size());
    return std::ranges::none_of(memory_of(recording, rivals.a), [&](SlotId slot) {
      return std::ranges::binary_search(others, slot);
    });
  });
  for (const Rivals& rivals : op.rivals) {
    recording.sizes.charge(kOverlapCheckBytes + op.title.size() +
                           recording.slots[rivals.a.slot].name.size() +
                           recording.slots[rivals.b.slot].name.size());
  }
  op.can_fault |= !op.rivals.empty();
}

void resolve_region(Recording& recording, uint32_t region) {
  const size_t first_ring = recording.rings.size();
  RootFinder(recording, region).run();
  for (size_t op = recording.regions[region].ops[Region::kBegin]; op < recording.ops.size(); ++op) {
    resolve_op(recording, recording.ops[op]);
  }

  std::map<uint32_t, Footprint> rings;
  for (const Ring& ring : std::span(recording.rings).subspan(first_ring)) {
    Footprint& footprint = rings[ring.outermost_loop];
    footprint[ring.slot] = true;
    for (const SlotId spare : ring.spares) footprint[spare] = true;
  }
  for (size_t index = recording.regions.size(); index-- > region;) {
    Footprint footprint = std::move(rings[index]);
    footprint.merge(footprint_of(recording, recording.regions[index]));
    for (const uint32_t op : recording.regions[index].ops) {
      add_implied(recording, recording.ops[op], footprint);
    }
  }
}

}  // namespace reprise
