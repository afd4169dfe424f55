// Types and values.
#include "capi/handles.h"

using namespace reprise;

namespace {

bool is_type(rp_type type) { return type >= 0 && type < kTypeCount; }
bool is_element_type(rp_type type) {
  return is_type(type) || is_known_record(static_cast<Type>(type));
}

rp_value number(rp_kind kind, rp_type type, int64_t bits) {
  return {kind, type, {.size = rp_size_constant(bits)}};
}

}  // namespace

void reprise::check_value(const rp_value& value, absl::FunctionRef<std::string()> name,
                          bool allow_new) {
  const bool is_new = value.kind == RP_KIND_NEW && allow_new;
  if (is_new ? value.as.result == nullptr
             : value.kind == RP_KIND_BUFFER && value.as.buffer == nullptr) {
    fail(RP_ERROR_ARGUMENT, name(), " is null");
  }
  if (is_new || value.kind == RP_KIND_BUFFER || value.kind == RP_KIND_SIZE) return;
  if (value.kind == RP_KIND_SCALAR && is_type(value.type)) return;
  const bool is_value = value.kind >= RP_KIND_NEW && value.kind <= RP_KIND_SHAPE;
  fail(is_value ? RP_ERROR_TYPE : RP_ERROR_ARGUMENT, name(),
       " is not a buffer, a scalar or a size");
}

size_t rp_type_size(rp_type type) {
  return is_element_type(type) ? size_of(static_cast<Type>(type)) : 0;
}

const char* rp_type_name(rp_type type) {
  return is_element_type(type) ? name_of(static_cast<Type>(type)) : "an unknown type";
}

rp_type_category rp_type_category_of(rp_type type) {
  if (!is_element_type(type)) return -1;
  return static_cast<rp_type_category>(category_of(static_cast<Type>(type)));
}

rp_type rp_type_find(rp_type_category category, size_t bytes) {
  for (rp_type type = 0; type < kTypeCount; ++type) {
    const TypeInfo info = info_of(static_cast<Type>(type));
    if (static_cast<rp_type_category>(info.category) == category && info.bytes == bytes)
      return type;
  }
  return -1;
}

rp_size rp_size_constant(int64_t value) { return {value, kConstantOrigin}; }

rp_value rp_value_buffer(rp_buffer* buffer) { return {RP_KIND_BUFFER, 0, {.buffer = buffer}}; }
rp_value rp_value_size(rp_size size) { return {RP_KIND_SIZE, RP_I64, {.size = size}}; }
rp_value rp_value_new(rp_buffer** result) { return {RP_KIND_NEW, 0, {.result = result}}; }
rp_value rp_value_width(int64_t width) { return number(RP_KIND_WIDTH, RP_I64, width); }

rp_value rp_value_scalar(rp_type type, const void* data) {
  if (!is_type(type) || data == nullptr) return {};
  return number(RP_KIND_SCALAR, type, load_number(static_cast<Type>(type), data));
}

rp_value rp_value_bool(bool value) { return number(RP_KIND_SCALAR, RP_BOOL, value ? 1 : 0); }
rp_value rp_value_i32(int32_t value) { return number(RP_KIND_SCALAR, RP_I32, value); }
rp_value rp_value_u32(uint32_t value) { return number(RP_KIND_SCALAR, RP_U32, value); }
rp_value rp_value_i64(int64_t value) { return number(RP_KIND_SCALAR, RP_I64, value); }

rp_value rp_value_u64(uint64_t value) {
  return number(RP_KIND_SCALAR, RP_U64, static_cast<int64_t>(value));
}

rp_value rp_value_f32(float value) {
  return number(RP_KIND_SCALAR, RP_F32, std::bit_cast<uint32_t>(value));
}

rp_value rp_value_f64(double value) {
  return number(RP_KIND_SCALAR, RP_F64, std::bit_cast<int64_t>(value));
}
