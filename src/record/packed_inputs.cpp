#include "record/packed_inputs.h"

namespace reprise {
namespace {

// The index along each axis of the element at `offset` in C order.
ExtentsOf<int64_t> point_of(int64_t offset, const PlainAxes& axes) {
  ExtentsOf<int64_t> point(axes.size());
  for (size_t k = axes.size(); k-- > 0; offset /= axes[k].extent)
    point[k] = offset % axes[k].extent;
  return point;
}

// `view` lies in a packed copy of `whole`. It has strides in `whole` too if each of its axes takes
// equal steps along those of `whole`, and they stay within them.
std::optional<Arrangement<int64_t>> same_view_of(const PlainAxes& whole,
                                                 Arrangement<int64_t> view) {
  view.is_strided = true;
  if (view.width == 0) return view;
  const ExtentsOf<int64_t> first = point_of(view.offset, whole);
  ExtentsOf<int64_t> lowest = first;
  ExtentsOf<int64_t> highest = first;
  for (auto& [extent, stride] : view.axes) {
    if (extent == 1) continue;
    const ExtentsOf<int64_t> second = point_of(view.offset + std::exchange(stride, 0), whole);
    for (size_t k = 0; k < whole.size(); ++k) {
      const int64_t step = second[k] - first[k];
      stride += step * whole[k].stride;
      (step < 0 ? lowest : highest)[k] += step * (extent - 1);
      if (lowest[k] < 0 || highest[k] >= whole[k].extent) return std::nullopt;
    }
  }
  view.offset = 0;
  for (size_t k = 0; k < whole.size(); ++k) view.offset += first[k] * whole[k].stride;
  return view;
}

}  // namespace

void check_packing_is_unseen(const Recording& recording, std::span<const rp_value> inputs) {
  for (size_t i = 0; i < std::min(inputs.size(), recording.inputs.size()); ++i) {
    if (inputs[i].kind != RP_KIND_BUFFER || !recording.inputs[i].value.is_buffer()) continue;
    const Buffer* buffer = from_handle(inputs[i].as.buffer);
    if (buffer == nullptr || !buffer->is_strided()) continue;
    const Input& input = recording.inputs[i];
    const auto refuse = [&](const char* why) {
      throw Error(RP_ERROR_GUARD, input.name + " must be contiguous, as the recording " + why,
                  RP_CAUSE_ASSUMPTION);
    };
    const Slot& slot = recording.slots[input.value.slot];
    if (slot.shows_strides) refuse("takes its strides");
    if (slot.is_reshaped && slot.written)
      refuse("writes it and also reshapes it or takes its address");
    // Each reshape of a strided array is a copy of its own.
    const auto is_reshape = [&](const Output& output) {
      return output.value.slot == input.value.slot && output.value.is_reshaped;
    };
    if (slot.is_reshaped && std::ranges::count_if(recording.outputs, is_reshape) > 1)
      refuse("gives several reshapes of it");
  }
}

PackedInputs::PackedInputs(Stream& stream, const Recording& recording, const Plan& plan,
                           std::span<const rp_value> inputs)
    : stream_(stream), recording_(recording), plan_(plan), inputs_(inputs.begin(), inputs.end()) {
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    const Input& input = recording.inputs[i];
    if (!input.value.is_buffer()) continue;
    Buffer& buffer = *from_handle(inputs[i].as.buffer);
    if (input.same_as != kNone) {
      inputs_[i] = inputs_[input.same_as];
      continue;
    }
    if (buffer.strides() <= plan.inputs[i].accepted) continue;
    const Packed& made = packed_[i] = {&buffer, stream.packed(buffer), plan.inputs[i].written};
    inputs_[i] = value_of(*made.copy);
  }
}

void PackedInputs::unpack() {
  for (const auto& [index, packed] : packed_) {
    if (!packed.is_written) continue;
    stream_.set_label("to unpack");
    stream_.issue(Copy{}, {{value_of(*packed.original), recording_.inputs[index].name},
                           {value_of(*packed.copy), "its packed copy"}});
  }
}

void PackedInputs::restore_views(std::span<rp_buffer*> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Plan::Output& output = plan_.outputs[i];
    const auto found = output.from_input ? packed_.find(output.source) : packed_.end();
    if (found == packed_.end() || recording_.outputs[i].value.is_reshaped) continue;
    const auto& [original, copy, is_written] = found->second;
    Buffer& view = *from_handle(outputs[i]);
    BufferRef restored = BufferRef::share(*original);
    if (&view != copy.get()) {
      Arrangement<int64_t> within = view.arrangement();
      within.offset = (view.data() - copy->data()) / size_of(view.type());
      const auto same = same_view_of(original->arrangement().axes, std::move(within));
      if (!same) continue;
      restored = stream_.executor().pool.view(*original, *same);
    }
    BufferRef::adopt(from_handle(std::exchange(outputs[i], to_handle(restored.detach()))));
  }
}

}  // namespace reprise
