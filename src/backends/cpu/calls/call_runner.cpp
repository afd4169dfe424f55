#include "backends/cpu/calls/call_runner.h"

#include <cstring>

#include "backends/cpu/primitives/primitives.h"

namespace reprise::cpu {
namespace {

void copy_elements(const rp_call_arg& layout, int32_t axis, std::byte* to, const std::byte* from) {
  const int64_t bytes = size_of(static_cast<Type>(layout.type));
  const bool is_run = axis == layout.rank - 1 && layout.strides[axis] == 1;
  if (axis == layout.rank || is_run) {
    std::memcpy(to, from, is_run ? bytes * layout.extents[axis] : bytes);
    return;
  }
  for (int64_t i = 0; i < layout.extents[axis]; ++i) {
    const int64_t offset = i * layout.strides[axis] * bytes;
    copy_elements(layout, axis + 1, to + offset, from + offset);
  }
}

void copy_returned(const Returned& returned) {
  auto* const to = static_cast<std::byte*>(returned.declared.data);
  const auto* const from = static_cast<const std::byte*>(returned.data);
  if (!returned.is_dense) return copy_elements(returned.declared, 0, to, from);
  copy(to + returned.first_byte, from + returned.first_byte, returned.bytes);
}

}  // namespace

// The memory must cover the temporary, be aligned as scratch is, and be no other buffer's.
bool CallRunner::adopt(uint32_t step, Returned& returned) {
  const auto entry = program_.adoptions.find(step);
  if (entry == program_.adoptions.end()) return false;
  const auto adoption = std::ranges::find(entry->second, returned.arg, &Adoption::arg);
  const rp_call_arg& declared = returned.declared;
  const auto address = reinterpret_cast<int64_t>(returned.data);
  if (adoption == entry->second.end() || returned.hold == nullptr || returned.first_byte != 0 ||
      returned.bytes != frame_[adoption->width] * size_of(static_cast<Type>(declared.type)) ||
      address % kScratchAlignment != 0) {
    return false;
  }
  const auto shares = [&](const Held& held) {
    return held.address < address + returned.bytes && address < held.address + held.bytes;
  };
  if (returned.is_borrowed || std::ranges::any_of(held_, shares)) return false;
  held_.push_back({std::move(returned.hold), adoption->last_step, address, returned.bytes});
  frame_[adoption->address] = address;
  for (const Instruction& view : adoption->views) {
    evaluate(view.typed, frame_[view.a], frame_[view.b], frame_[view.result]);
  }
  return true;
}

// Only a function can want the memory of earlier ones, so this is soon enough to release it.
[[gnu::hot]] void CallRunner::run(uint32_t step, const BoundCall& call) {
  if (!held_.empty()) {
    const auto is_dead = [&](const Held& held) { return held.last_step < step; };
    held_.erase(std::remove_if(held_.begin(), held_.end(), is_dead), held_.end());
  }
  try {
    call.run(frame_, nullptr, [&](Returned& returned) {
      if (!adopt(step, returned)) copy_returned(returned);
    });
  } catch (const Error& error) {
    Cancellation::current().check();
    throw program_.inside(program_.steps[step].flow, error,
                          [&](uint32_t index) { return frame_[program_.exports[index]]; });
  }
}

}  // namespace reprise::cpu
