// A stream's views, and what it says of a buffer's axes.
#include "graph/views.h"
#include "record/stream.h"

namespace reprise {
namespace {

void check_viewable(const Buffer& buffer) {
  if (buffer.holds_addresses()) {
    fail(RP_ERROR_ARGUMENT, "the buffer holds addresses, so it has no views");
  }
}

}  // namespace

BufferRef Stream::packed(Buffer& buffer) {
  if (!buffer.is_strided()) return BufferRef::share(buffer);
  const Arguments args = {{{.kind = RP_KIND_NEW}}, {value_of(buffer), "the buffer"}};
  return plans_.run(executor_, Copy{}, args, "to pack", nullptr)[0];
}

BufferRef Stream::view(Buffer& buffer, rp_size offset, rp_size width) {
  check_device(buffer);
  Arguments args = {{value_of(buffer), "the buffer"},
                    {rp_value_size(offset), "the offset"},
                    {rp_value_size(width), "the width"}};
  if (is_tracing()) return trace(View{}, std::move(args))[0];
  const ValueId id = record(View{}, args);
  require_value(offset);
  require_value(width);
  check_viewable(buffer);
  if (offset.bits_ < 0 || width.bits_ < 0 || width.bits_ > buffer.width() - offset.bits_) {
    fail(RP_ERROR_GUARD, "a view at offset ", offset.bits_, " with width ", width.bits_,
         " does not fit in a buffer of width ", buffer.width());
  }
  BufferRef view;
  if (buffer.is_strided() && buffer.rank() == 1) {
    const int64_t stride = buffer.axis(0).stride;
    view = pool_->view(buffer, {offset.bits_ * stride, width.bits_, {{width.bits_, stride}}, true});
  } else {
    view = pool_->view(*packed(buffer), offset.bits_, width.bits_);
  }
  if (is_recording()) recorder_->track(*view, id);
  return view;
}

BufferRef Stream::rearrange(const Rearrange& change, Buffer& buffer,
                            std::span<const rp_size> sizes) {
  check_device(buffer);
  ValueId id = kAbsentValue;
  if (is_recording()) {
    Arguments args = {{value_of(buffer), "the buffer"}};
    for (const rp_size size : sizes) args.push_back({rp_value_size(size), "a size of the view"});
    if (is_tracing()) return trace(change, std::move(args))[0];
    id = record(change, args);
  }
  ExtentsOf<int64_t> numbers;
  for (const rp_size size : sizes) {
    require_value(size);
    numbers.push_back(size.bits_);
  }
  check_viewable(buffer);
  const BufferRef source =
      reshapes(change, buffer.rank()) ? packed(buffer) : BufferRef::share(buffer);
  PlainMath math("view");
  BufferRef view =
      pool_->view(*source, Arranger(math).apply(change, source->arrangement(), numbers));
  if (is_recording()) recorder_->track(*view, id);
  return view;
}

void Stream::measure(Buffer& buffer, Measure what, rp_size* sizes) {
  const ValueId first = record(what, {{value_of(buffer), "the buffer whose axes are taken"}});
  if (is_recording() && what.strides && buffer.is_strided()) {
    const Operand& known = recorder_->operand(value_of(buffer), {});
    if (recorder_->recording().slots[known.slot].origin == Slot::Origin::kConstant &&
        !known.is_strided()) {
      fail(RP_ERROR_STATE, "a recording keeps a constant's elements but not its strides");
    }
  }
  for (uint32_t k = 0; k < buffer.rank(); ++k) {
    if (is_recording() && buffer.is_stand_in()) {
      sizes[k] = recorder_->stand_in(first + k);
    } else {
      sizes[k] = derived(what.strides ? buffer.axis(k).stride : buffer.axis(k).extent, first + k);
    }
  }
}

}  // namespace reprise
