#include "graph/item.h"

#include <utility>

#include <reprise/reprise.h>

namespace reprise {
namespace {

// Relates a compiler's types to records. A file may have given it any layouts at all.
class RecordForms {
 public:
  explicit RecordForms(const Layouts& layouts) : layouts_(layouts) {}

  // The type as a field that is called `path`, and is inside `depth` records.
  RecordField field_of(uint32_t place, const std::string& path, size_t depth) const {
    RecordField field;
    const TypeLayout& type = innermost(place, field.shape);
    if (type.kind == kNumber) {
      field.type = type.number;
    } else if (type.kind == kEnum && number_layout(type.bytes, false, true).kind == kNumber) {
      field.type = number_layout(type.bytes, false, true).number;
    } else if (type.kind == kStruct) {
      field.type = record_for(type, path, depth + 1);
    } else {
      fail(RP_ERROR_TYPE, "member ", path, " is ",
           type.is_address()     ? "an address"
           : type.kind == kBits  ? "a bit-field"
           : type.kind == kUnion ? "a union"
                                 : "no number, array or struct");
    }
    return field;
  }

  std::string misfit(const TypeLayout& type, Type given, const std::string& path) const {
    const RecordType& record = record_of(given);
    auto previous = record.fields.end();
    for (const Member& member : type.members) {
      const std::string name = inside(path, member.name);
      const auto field = std::ranges::find(record.fields, member.name, &RecordField::name);
      if (field == record.fields.end()) return "they have no field " + name;
      if (std::exchange(previous, field) == field) return "the struct has two members " + name;
      if (std::string why = misfit(member, *field, name); !why.empty()) return why;
    }
    for (const RecordField& field : record.fields) {
      if (std::ranges::find(type.members, field.name, &Member::name) == type.members.end()) {
        return "the struct has no member " + inside(path, field.name);
      }
    }
    if (record.bytes == type.bytes) return "";
    return absl::StrCat(path.empty() ? "each" : "field " + path, " has ", record.bytes,
                        " bytes where the compiler has ", type.bytes, kPaddingHint);
  }

 private:
  using enum TypeLayout::Kind;

  static constexpr const char* kPaddingHint = "; NumPy pads a dtype as C does with align=True";

  static std::string inside(const std::string& path, const std::string& name) {
    return path.empty() ? name : path + "." + name;
  }

  // Adds the extents of the arrays around it.
  const TypeLayout& innermost(uint32_t place, std::vector<int64_t>& shape) const {
    while (layouts_[place].kind == kArray && shape.size() <= RP_MAX_RANK) {
      const TypeLayout& array = layouts_[place];
      place = array.element;
      shape.push_back(array.bytes / std::max(layouts_[place].bytes, 1U));
    }
    return layouts_[place];
  }

  Type record_for(const TypeLayout& type, const std::string& path, size_t depth) const {
    check_record_depth(depth);
    RecordType record{type.bytes};
    // Counting the members' bytes bounds the work. record_type() refuses what is then left out.
    uint64_t left = type.bytes <= limits::kRecordBytes ? type.bytes : 0;
    for (size_t i = 0; i < type.members.size() && left > 0; ++i) {
      const Member& member = type.members[i];
      const uint64_t bytes = std::max(layouts_[member.type].bytes, 1U);
      if (bytes > left) fail(RP_ERROR_TYPE, "member ", inside(path, member.name), " shares bytes");
      left -= bytes;
      RecordField& field =
          record.fields.emplace_back(field_of(member.type, inside(path, member.name), depth));
      field.name = member.name;
      field.offset = member.offset;
    }
    return record_type(std::move(record));
  }

  std::string misfit(const Member& member, const RecordField& field,
                     const std::string& name) const {
    RecordField wanted;
    const TypeLayout& type = innermost(member.type, wanted.shape);
    const bool is_nested = type.kind == kStruct && is_record(field.type);
    const bool has_type =
        is_nested || (type.kind == kNumber && field.type == type.number) ||
        (type.kind == kEnum && is_integer(field.type) && size_of(field.type) == type.bytes);
    if (!has_type || field.shape != wanted.shape) {
      return absl::StrCat("field ", name, " is ", text_of(field), " but the member is ",
                          text_of(field_of(member.type, name, 0)));
    }
    if (field.offset != member.offset) {
      return absl::StrCat("field ", name, " is at offset ", field.offset, " but the member is at ",
                          member.offset, kPaddingHint);
    }
    return is_nested ? misfit(type, field.type, name) : "";
  }

  const Layouts& layouts_;
};

}  // namespace

Item item_of(const Layouts& layouts, uint32_t place) {
  const RecordField field = RecordForms(layouts).field_of(place, "", 0);
  Item item{field.type};
  if (const std::vector<int64_t>& shape = field.shape; !shape.empty()) {
    if (is_record(field.type) || shape.size() > 2 || shape[0] != shape.back() || shape[0] > 4) {
      fail(RP_ERROR_TYPE, "it is no vector or square matrix of numbers");
    }
    item = {field.type, static_cast<uint8_t>(shape.size()), static_cast<uint8_t>(shape[0])};
  }
  if (item.is_number() || item.extent == 0 || item.bytes() != layouts[place].bytes) {
    fail(RP_ERROR_TYPE, "it is no vector, matrix or struct");
  }
  return item;
}

std::string record_misfit(const Layouts& layouts, uint32_t place, Type given) {
  if (layouts[place].kind != TypeLayout::Kind::kStruct) return "it is no struct";
  return RecordForms(layouts).misfit(layouts[place], given, "");
}

}  // namespace reprise
