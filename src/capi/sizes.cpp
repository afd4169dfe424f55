// Size arithmetic and guards.
#include "capi/handles.h"

using namespace reprise;

namespace {

bool is_constant(rp_size size) { return size.origin_ == kConstantOrigin; }

// Constants need no stream, and `body` then gets a null one.
template <class Body>
rp_status on_sizes(rp_stream* stream, rp_size a, rp_size b, Body body) {
  if (stream == nullptr && is_constant(a) && is_constant(b)) {
    return guarded([&] { body(static_cast<Stream*>(nullptr)); });
  }
  return on_stream(stream, [&](Stream& self) { body(&self); });
}

SizeOp guard_of(rp_comparison comparison) {
  return static_cast<SizeOp>(static_cast<int>(SizeOp::kRequireEq) +
                             checked_enum<int>(comparison, RP_GE, "an rp_comparison"));
}

// Guards replays to the number that the caller has now seen.
void pin(Stream* stream, const rp_value& number) {
  rp_value seen = number;
  seen.as.size.origin_ = kConstantOrigin;
  if (stream != nullptr) stream->guard({SizeOp::kRequireEq, Guard::Cause::kRead}, number, seen);
}

}  // namespace

rp_status rp_size_apply(rp_stream* stream, rp_size_op op, rp_size a, rp_size b, rp_size* result) {
  return on_sizes(stream, a, b, [&](Stream* self) {
    rp_size& to = required(result, "result");
    const auto known = checked_enum<SizeOp>(op, RP_SIZE_MAX, "an rp_size_op");
    to = self != nullptr ? self->apply(known, a, b)
                         : rp_size_constant(apply_now(known, a.bits_, b.bits_));
  });
}

rp_status rp_size_require(rp_stream* stream, rp_comparison comparison, rp_size a, rp_size b) {
  return on_sizes(stream, a, b, [&](Stream* self) {
    if (self == nullptr) return require_now(guard_of(comparison), a.bits_, b.bits_, {});
    self->guard({guard_of(comparison), Guard::Cause::kRequired}, rp_value_size(a),
                rp_value_size(b));
  });
}

rp_status rp_size_compare(rp_stream* stream, rp_comparison comparison, rp_size a, rp_size b,
                          bool* holds) {
  return on_sizes(stream, a, b, [&](Stream* self) {
    constexpr rp_comparison kOpposites[] = {RP_NE, RP_EQ, RP_GE, RP_GT, RP_LE, RP_LT};
    required(holds, "holds");
    int64_t unused = 0;
    const bool outcome = evaluate({guard_of(comparison)}, a.bits_, b.bits_, unused);
    const SizeOp seen = guard_of(outcome ? comparison : kOpposites[comparison]);
    if (self != nullptr) {
      self->guard({seen, Guard::Cause::kCompared}, rp_value_size(a), rp_value_size(b));
    }
    *holds = outcome;
  });
}

rp_status rp_size_read(rp_stream* stream, rp_size size, int64_t* value) {
  return on_sizes(stream, size, size, [&](Stream* self) {
    required(value, "value");
    pin(self, rp_value_size(size));
    *value = size.bits_;
  });
}

rp_status rp_scalar_read(rp_stream* stream, rp_value scalar, void* data) {
  return on_sizes(stream, scalar.as.size, scalar.as.size, [&](Stream* self) {
    required(static_cast<char*>(data), "data");
    if (scalar.kind != RP_KIND_SCALAR) fail(RP_ERROR_TYPE, "the value is not a scalar");
    const Type type = checked_type(scalar.type);
    pin(self, scalar);
    std::memcpy(data, &scalar.as.size.bits_, size_of(type));
  });
}

rp_status rp_size_from_element(rp_stream* stream, rp_buffer* buffer, rp_size index, rp_size bound,
                               rp_size* count) {
  return on_stream(stream, [&](Stream& self) {
    rp_size& result = required(count, "count");
    result = self.size_from_element(required(buffer, "buffer"), index, bound);
  });
}
