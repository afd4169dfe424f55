#include "graph/struct_check.h"

#include <span>

#include <absl/container/inlined_vector.h>

#include "graph/hash_map.h"

namespace reprise {
namespace {

class StructCheck {
 public:
  StructCheck(const StructUse& use, std::vector<StructUse>& open)
      : use_(use), types_(use.kernel->signature().layouts), open_(open), pointer_(use.pointer) {}

  uint64_t run(const Packing* packing) && {
    check_bytes(use_.type, packing);
    // A list of aggregates may be too long for recursion.
    while (!pointees_.empty()) {
      Pointee next = std::move(pointees_.back());
      pointees_.pop_back();
      pointer_ = std::move(next.pointer);
      check_bytes(next.type, next.packing);
    }
    return steps_;
  }

 private:
  using enum TypeLayout::Kind;

  static constexpr size_t kMostDepth = 256;
  static constexpr uint64_t kMostSteps = 1 << 24;
  static constexpr size_t kMostNameBytes = 200;

  struct Pointee {
    uint32_t type;
    const Packing* packing;
    std::string pointer;
  };

  // A member, or else an element of an array.
  struct Part {
    const Member* member;
    int64_t index = 0;
  };

  // Descends into a part for as long as it lives.
  class Inside {
   public:
    Inside(StructCheck& check, Part part) : path_(check.path_) {
      if (++check.steps_ > kMostSteps || path_.size() == kMostDepth) {
        fail(RP_ERROR_LIMIT, check.use_.where, ": the struct is nested too deeply to be checked");
      }
      path_.push_back(part);
    }
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside() { path_.pop_back(); }

   private:
    absl::InlinedVector<Part, 8>& path_;
  };

  // As in "scene[0].lights[2].power".
  std::string member_name() const {
    std::string name = pointer_;
    for (const Part& part : path_) {
      if (part.member == nullptr) {
        absl::StrAppend(&name, "[", part.index, "]");
      } else if (!part.member->name.empty()) {
        absl::StrAppend(&name, name.empty() ? "" : ".", part.member->name);
      }
    }
    return name.size() > kMostNameBytes ? "..." + name.substr(name.size() - kMostNameBytes) : name;
  }

  std::string type_name(const TypeLayout& type, bool with_element = true) const {
    constexpr const char* kNames[] = {"void",  "",      "enum",    "bit-field", "struct",
                                      "union", "array", "pointer", "rp::Ref"};
    if (type.kind == kNumber) return name_of(type.number);
    if (!type.is_address() || !with_element) return kNames[static_cast<int>(type.kind)];
    const std::string element =
        (type.is_const ? "const " : "") + type_name(types_[type.element], false);
    return type.kind == kRef ? "rp::Ref<" + element + ">" : element + "*";
  }

  std::string the_member(const TypeLayout& type) const {
    return absl::StrCat("member ", member_name(), " (", type_name(type), ")");
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(RP_ERROR_TYPE, use_.where, ": ", parts...);
  }

  // Keeps the first reason why a field does not fit. Another member of a union may yet take it.
  template <class... Parts>
  bool object(const Parts&... parts) {
    if (objection_.empty()) objection_ = absl::StrCat(parts...);
    return false;
  }

  static bool takes_number(const TypeLayout& type, Type number) {
    if (type.kind == kNumber) return type.number == number;
    if (type.kind == kEnum) return !is_float(number) && size_of(number) == type.bytes;
    return type.kind == kUnknown || (type.kind == kBits && !is_float(number));
  }

  // Whether a buffer of such numbers can be read as the type.
  bool consists_of(const TypeLayout& type, Type number) {
    const auto part_does = [&](uint32_t part) {
      const Inside inside(*this, {});
      return consists_of(types_[part], number);
    };
    if (type.kind == kArray) return part_does(type.element);
    if (type.kind == kStruct) return std::ranges::all_of(type.members, part_does, &Member::type);
    if (type.kind == kUnion) return std::ranges::any_of(type.members, part_does, &Member::type);
    return takes_number(type, number);
  }

  bool fits_value(const TypeLayout& type, int64_t offset, const PackedField& field) {
    const bool is_within = type.kind == kBits || type.kind == kUnknown;
    if (offset != 0 && !is_within) return object("starts inside ", the_member(type));
    if (type.kind == kPointer && field.is_null) return true;
    const bool is_size_t = field.is_count && takes_number(type, Type::kU64);
    if ((takes_number(type, field.type) || is_size_t) && offset + field.bytes() <= type.bytes) {
      return true;
    }
    return object("is ", name_of(field.type), " but fills ", the_member(type));
  }

  bool fits_address(const TypeLayout& type, int64_t offset, const PackedField& field) {
    if (offset != 0) return object("starts inside ", the_member(type));
    if (!type.is_address() || (type.kind == kRef && !field.holds_width())) {
      return object("is ", field.holds_width() ? "a ref" : "a pointer", " but fills ",
                    the_member(type));
    }
    if (!type.is_const && !field.is_mutable()) {
      return object("is read-only but fills ", the_member(type),
                    "; make the field mutable or the member's elements const");
    }
    const TypeLayout& element = types_[type.element];
    splits_ref_ = field.holds_width() && type.kind == kPointer;
    if (is_record(field.type) && element.kind != kUnknown) {
      const std::string why = record_misfit(types_, type.element, field.type);
      return why.empty() ||
             object("addresses records that do not fit ", the_member(type), ": ", why);
    }
    // An rp::Ref takes its buffer's width for the number of its own elements.
    const bool counts_rightly = type.kind != kRef || element.bytes == size_of(field.type);
    // But it knows how many numbers a vector or a matrix takes.
    const bool is_plain =
        (counts_rightly || element.kind == kArray) && consists_of(element, field.type);
    const bool is_packed = counts_rightly && field.type == Type::kU8 &&
                           (field.target != nullptr || element.kind != kNumber);
    if (!is_plain && !is_packed) {
      return object("addresses ", name_of(field.type), " but fills ", the_member(type));
    }
    // Which member of a union the kernel reads is its own affair.
    const Packing* target = field.target.get();
    if (!is_plain && unions_ == 0 && seen_.emplace(type.element, target).second) {
      if (target != nullptr && target->input) {
        open_.push_back({use_.kernel, type.element, field.target, use_.where, member_name()});
      } else {
        pointees_.push_back({type.element, target, member_name()});
      }
    }
    return true;
  }

  bool fits_member(const TypeLayout& type, int64_t offset, const PackedField& field) {
    // Bit-fields overlap their neighbours, so the last member to start may not be the one.
    const auto first = std::ranges::upper_bound(type.members, offset, {}, &Member::offset);
    for (auto member = std::make_reverse_iterator(first); member != type.members.rend(); ++member) {
      const Inside inside(*this, {&*member});
      const TypeLayout& part = types_[member->type];
      const int64_t within = offset - member->offset;
      if (within < part.bytes && fits(part, within, field)) return true;
    }
    return false;
  }

  bool fits_element(const TypeLayout& element, int64_t offset, const PackedField& field) {
    if (element.bytes == 0) return false;
    const Inside inside(*this, {nullptr, offset / element.bytes});
    return fits(element, offset % element.bytes, field);
  }

  bool fits(const TypeLayout& type, int64_t offset, const PackedField& field) {
    if (type.kind == kArray) return fits_element(types_[type.element], offset, field);
    if (type.kind == kStruct) return fits_member(type, offset, field);
    if (type.kind == kUnion) {
      ++unions_;
      const bool found = fits_member(type, offset, field);
      --unions_;
      return found;
    }
    return field.holds_address() ? fits_address(type, offset, field)
                                 : fits_value(type, offset, field);
  }

  bool is_filled(int64_t begin, int64_t end) const {
    const auto after = std::ranges::lower_bound(fields_, end, {}, &Field::offset);
    return after != fields_.begin() && after[-1].offset + after[-1].bytes() > begin;
  }

  // The first member that needs a field and has none, or nothing. Unless `all` do, only addresses
  // need one. Sets `needs_fields` if it meets any that does.
  std::string find_gap(const TypeLayout& type, int64_t offset, bool all, bool& needs_fields) {
    if (type.kind == kArray) {
      const TypeLayout& element = types_[type.element];
      return find_gap_in_array(element, type.bytes / std::max(element.bytes, 1U), offset, all,
                               needs_fields);
    }
    if (type.kind != kStruct && type.kind != kUnion) {
      if (!all && !type.is_address()) return {};
      needs_fields = true;
      if (is_filled(offset, offset + type.bytes)) return {};
      return absl::StrCat(the_member(type), " at offset ", offset);
    }
    std::string gap;
    for (const Member& member : type.members) {
      const Inside inside(*this, {&member});
      gap = find_gap(types_[member.type], offset + member.offset, all, needs_fields);
      // One whole member is enough for a union.
      if (gap.empty() == (type.kind == kUnion)) break;
    }
    return gap;
  }

  std::string find_gap_in_array(const TypeLayout& element, int64_t count, int64_t offset, bool all,
                                bool& needs_fields) {
    for (int64_t i = 0; i < count; ++i) {
      const Inside inside(*this, {nullptr, i});
      bool each_needs_fields = false;
      std::string gap = find_gap(element, offset + i * element.bytes, all, each_needs_fields);
      needs_fields |= each_needs_fields;
      if (!gap.empty() || !each_needs_fields) return gap;
    }
    return {};
  }

  void check_field(const TypeLayout& type, const PackedField& field, const char* role) {
    objection_.clear();
    splits_ref_ = false;
    if (pointer_.empty() ? fits(type, field.offset, field)
                         : fits_element(type, field.offset, field))
      return;
    refuse(role, " at offset ", field.offset, pointer_.empty() ? "" : " of ", pointer_, " ",
           objection_.empty() ? "lies in the struct's padding" : objection_);
  }

  // A buffer of u8 that is read as one such type or, through a pointer, as many as it holds.
  void check_bytes(uint32_t place, const Packing* packing) {
    const TypeLayout& type = types_[place];
    const bool is_known = packing != nullptr && !packing->input;
    if (packing == nullptr && type.kind == kNumber) {
      refuse("member ", pointer_, " points to ", type_name(type), " but its field addresses u8");
    }
    const bool is_short = is_known && packing->bytes < type.bytes;
    // A guard compares the sizes of an argument and its struct.
    if (type.bytes == 0 || (is_short && (pointer_.empty() || packing->bytes == 0))) return;
    if (is_short) {
      refuse("member ", pointer_, " points to ", type.bytes, " bytes but its aggregate has ",
             packing->bytes);
    }
    const int64_t count = is_known && !pointer_.empty() ? packing->bytes / type.bytes : 1;
    const int64_t end = count * type.bytes;

    fields_ = is_known ? std::span(packing->fields) : std::span<const PackedField>();
    const PackedField* extra = nullptr;
    for (const PackedField& field : fields_) {
      if (field.offset >= end) {
        extra = &field;
        break;
      }
      check_field(type, field, "the field");
      if (splits_ref_ && field.offset + 8 < end) {
        check_field(type, {{FieldKind::kValue, field.offset + 8, Type::kI64}, false, true},
                    "the width that a ref stores");
      }
    }

    // An aggregate may go on past a struct that it fills entirely.
    bool needs_fields = false;
    const bool all = extra != nullptr;
    const std::string gap = pointer_.empty() ? find_gap(type, 0, all, needs_fields)
                                             : find_gap_in_array(type, count, 0, all, needs_fields);
    if (gap.empty()) return;
    if (extra == nullptr) refuse("no field fills ", gap);
    refuse("the field at offset ", extra->offset, " lies past the struct's end, and none fills ",
           gap);
  }

  const StructUse& use_;
  const Layouts& types_;
  std::vector<StructUse>& open_;
  std::vector<Pointee> pointees_;
  HashSet<std::pair<uint32_t, const Packing*>> seen_;
  uint64_t steps_ = 0;

  // Of the buffer that is being checked.
  std::string pointer_;
  std::span<const PackedField> fields_;
  absl::InlinedVector<Part, 8> path_;

  // Of the field that is being checked.
  std::string objection_;
  int unions_ = 0;
  // It is a ref that fills a plain pointer, so its width fills what comes next.
  bool splits_ref_ = false;
};

}  // namespace

uint64_t check_struct(const StructUse& use, const Packing* packing, std::vector<StructUse>& open) {
  const bool lacks_layouts = use.kernel->lacks_layouts();
  if (lacks_layouts || (packing != nullptr && packing->input)) open.push_back(use);
  return lacks_layouts ? 0 : StructCheck(use, open).run(packing);
}

}  // namespace reprise
