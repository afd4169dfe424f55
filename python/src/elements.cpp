// Record types, and the layouts of a kernel's structs. _records.py and _structs.py use them.
#include "elements.h"

#include <algorithm>
#include <vector>

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace reprise::python {
namespace {

// Its name, offset, type and shape.
using RecordField = std::tuple<std::string, uint32_t, rp_type, std::vector<int64_t>>;

nb::tuple extents_of(const rp_shape& shape) {
  return tuple_of({shape.extents, static_cast<size_t>(shape.rank)});
}

rp_type record_type(size_t bytes, const std::vector<RecordField>& fields) {
  std::vector<rp_record_field> plain;
  for (const auto& [name, offset, type, shape] : fields) {
    rp_record_field& field = plain.emplace_back(
        rp_record_field{name.c_str(), offset, type, {static_cast<int32_t>(shape.size())}});
    std::copy_n(shape.begin(), std::min<size_t>(shape.size(), RP_MAX_RANK), field.shape.extents);
  }
  rp_type type = -1;
  rp::check(rp_type_record(bytes, plain.data(), plain.size(), &type));
  return type;
}

nb::tuple record_fields(rp_type type) {
  nb::list fields;
  for (size_t i = 0; i < rp_type_field_count(type); ++i) {
    rp_record_field field;
    rp::check(rp_type_field(type, i, &field));
    fields.append(
        nb::make_tuple(text_of(field.name), field.offset, field.type, extents_of(field.shape)));
  }
  return nb::make_tuple(rp_type_size(type), fields);
}

}  // namespace

nb::tuple describe_element(const rp_kernel* kernel, size_t param) {
  rp_element_info info{sizeof(info)};
  rp::check(rp_kernel_element(kernel, param, &info));
  return nb::make_tuple(info.type, extents_of(info.shape), info.layout);
}

nb::tuple describe_layout(const rp_kernel* kernel, size_t layout) {
  rp_layout_info info{sizeof(info)};
  rp::check(rp_kernel_layout(kernel, layout, &info));
  nb::list members;
  for (size_t i = 0; i < info.member_count; ++i) {
    rp_member_info member{sizeof(member)};
    rp::check(rp_kernel_member(kernel, layout, i, &member));
    members.append(nb::make_tuple(text_of(member.name), member.offset, member.layout));
  }
  return nb::make_tuple(info.kind, info.bytes, info.number, info.element, info.is_const, members);
}

void bind_elements(nb::module_& module) {
  module.def("record_type", record_type);
  module.def("record_fields", record_fields);
}

}  // namespace reprise::python
