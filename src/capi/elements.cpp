// Record types, and the layouts of a kernel's parameters.
#include <reprise/elements.h>

#include "capi/handles.h"
#include "graph/item.h"

using namespace reprise;

namespace {

// Null for a foreign kernel.
const Kernel* own_kernel(const rp_kernel* kernel) {
  const auto* own = std::get_if<std::shared_ptr<const Kernel>>(&required(kernel, "kernel").kernel);
  return own != nullptr ? own->get() : nullptr;
}

const TypeLayout& layout_at(const rp_kernel* kernel, size_t place) {
  const Kernel* own = own_kernel(kernel);
  if (own == nullptr) fail(RP_ERROR_ARGUMENT, "a foreign kernel has no layouts");
  return item(own->signature().layouts, place, "layouts");
}

}  // namespace

rp_status rp_type_record(size_t bytes, const rp_record_field* fields, size_t field_count,
                         rp_type* type) {
  return guarded([&] {
    rp_type& result = required(type, "type");
    RecordType record{bytes};
    for (const rp_record_field& field : required(fields, field_count, "fields")) {
      const auto rank = checked_enum<int>(field.shape.rank, RP_MAX_RANK, "a rank");
      record.fields.push_back({&required(field.name, "a field's name"),
                               field.offset,
                               checked_element_type(field.type),
                               {field.shape.extents, field.shape.extents + rank}});
    }
    result = static_cast<rp_type>(record_type(std::move(record)));
  });
}

size_t rp_type_field_count(rp_type type) {
  const auto record = static_cast<Type>(type);
  return is_known_record(record) ? record_of(record).fields.size() : 0;
}

rp_status rp_type_field(rp_type type, size_t index, rp_record_field* field) {
  return guarded([&] {
    const Type record = checked_element_type(type);
    if (!is_record(record)) fail(RP_ERROR_ARGUMENT, name_of(record), " is not a record type");
    const RecordField& own = item(record_of(record).fields, index, "fields");
    required(field, "field") = {own.name.c_str(),
                                own.offset,
                                static_cast<rp_type>(own.type),
                                {static_cast<int32_t>(own.shape.size())}};
    std::ranges::copy(own.shape, field->shape.extents);
  });
}

size_t rp_type_alignment(rp_type type) {
  return rp_type_size(type) != 0 ? alignment_of(static_cast<Type>(type)) : 0;
}

rp_status rp_kernel_element(const rp_kernel* kernel, size_t index, rp_element_info* info) {
  return guarded([&] {
    const Kernel* own = own_kernel(kernel);
    const Param& param = item(base_of(kernel->kernel).arguments(), index, "parameters");
    rp_element_info found{.type = static_cast<rp_type>(param.type), .layout = -1};
    if (param.kind == ParamKind::kStruct) found.type = -1;
    if (own != nullptr && param.has_layout()) {
      const Kernel::Element& element = own->element(index);
      const Item& held = element.item;
      if (element.why_no_item.empty()) found.type = static_cast<rp_type>(held.type);
      found.shape.rank = held.rank;
      std::fill_n(found.shape.extents, held.rank, held.extent);
      found.layout = element.layout;
    }
    write_info(info, "info", found);
  });
}

rp_status rp_kernel_layout(const rp_kernel* kernel, size_t layout, rp_layout_info* info) {
  return guarded([&] {
    const TypeLayout& type = layout_at(kernel, layout);
    write_info(
        info, "info",
        {0, static_cast<rp_layout_kind>(type.kind), type.bytes, static_cast<rp_type>(type.number),
         type.element, type.is_const, type.members.size()});
  });
}

rp_status rp_kernel_member(const rp_kernel* kernel, size_t layout, size_t index,
                           rp_member_info* info) {
  return guarded([&] {
    const Member& member = item(layout_at(kernel, layout).members, index, "members");
    write_info(info, "info", {0, member.name.c_str(), member.offset, member.type});
  });
}
