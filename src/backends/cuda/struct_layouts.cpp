#include "backends/cuda/struct_layouts.h"

#include "backends/cuda/debug_info.h"

namespace reprise::cuda {
namespace {

// NVRTC describes a class as the C struct that it turns it into. A base becomes a member whose name
// is this and the base's mangled name.
constexpr std::string_view kBasePrefix = "__b_";

class NvrtcLayouts {
 public:
  explicit NvrtcLayouts(const std::string& ptx) : info_(read_debug_info(ptx)) {}

  Layouts collect() {
    const auto answer = std::ranges::find_if(
        info_, [](const auto& each) { return each.second.name == "rp_layouts"; });
    if (answer == info_.end()) fail(RP_ERROR_COMPILE, "the source hides the kernel's signature");
    std::vector<Key> structs;
    for (const uint64_t child : answer->second.children) {
      const DebugEntry& member = info_.at(child);
      if (member.name == "rp_half") {
        half_ = bare(member.type);
      } else if (member.name == "rp_bfloat16") {
        bfloat16_ = bare(member.type);
      } else if (member.name.starts_with("rp_struct")) {
        structs.push_back({bare(member.type)});
      }
    }
    return collector_.collect(structs, [&](const Key& key) { return describe(key); });
  }

 private:
  using enum TypeLayout::Kind;

  struct Key {
    uint64_t entry;
    // How many of an array's dimensions have been indexed.
    size_t dimension = 0;
    bool is_bit_field = false;
    auto operator<=>(const Key&) const = default;
  };

  static bool is_alias(const DebugEntry& entry) {
    return entry.tag == DebugEntry::kTypedef || entry.tag == DebugEntry::kConst ||
           entry.tag == DebugEntry::kVolatile || entry.tag == DebugEntry::kRestrict;
  }

  static bool is_pointer(const DebugEntry& entry) {
    return entry.tag == DebugEntry::kPointer || entry.tag == DebugEntry::kReference ||
           entry.tag == DebugEntry::kRvalueReference;
  }

  const DebugEntry& at(uint64_t entry) const { return entry == 0 ? void_ : info_.at(entry); }

  uint64_t bare(uint64_t entry) const {
    while (is_alias(at(entry))) entry = at(entry).type;
    return entry;
  }

  bool is_const(uint64_t entry) const {
    for (; is_alias(at(entry)) || at(entry).tag == DebugEntry::kArray; entry = at(entry).type) {
      if (at(entry).tag == DebugEntry::kConst) return true;
    }
    return false;
  }

  uint64_t bytes_of(const Key& key) const {
    const DebugEntry& entry = at(key.entry);
    if (is_pointer(entry)) return sizeof(void*);
    if (entry.tag != DebugEntry::kArray) return entry.bytes;
    uint64_t bytes = bytes_of({bare(entry.type)});
    for (size_t i = key.dimension; i < entry.children.size(); ++i)
      bytes *= at(entry.children[i]).count;
    return bytes;
  }

  TypeLayout pointing_as(TypeLayout::Kind kind, uint32_t bytes, const DebugEntry& pointer) {
    return {.kind = kind,
            .bytes = bytes,
            .element = collector_.place_of({bare(pointer.type)}),
            .is_const = is_const(pointer.type)};
  }

  // Names have no namespace here, so it is known by a base that is the prelude's.
  bool is_own(const DebugEntry& record, std::string_view start) const {
    return record.name.starts_with(start) && !record.children.empty() &&
           at(record.children[0]).name.starts_with(std::string(kBasePrefix) + "N2rp6detail");
  }

  // An rp::Ref starts with it.
  const DebugEntry& first_pointer(const DebugEntry& record) const {
    const DebugEntry& first = at(bare(at(record.children.at(0)).type));
    return is_pointer(first) ? first : first_pointer(first);
  }

  void add_members(const DebugEntry& record, uint64_t start, std::vector<Member>& members) {
    for (const uint64_t child : record.children) {
      const DebugEntry& member = at(child);
      const bool is_padding = member.name.starts_with("__nv_no_debug_dummy") ||
                              (member.name.empty() && member.bits != 0);
      if (member.tag != DebugEntry::kMember || is_padding) continue;
      if (member.name.starts_with(kBasePrefix)) {
        add_members(at(bare(member.type)), start + member.offset, members);
      } else {
        members.push_back({member.name, static_cast<uint32_t>(start + member.offset),
                           collector_.place_of({bare(member.type), 0, member.bits != 0})});
      }
    }
  }

  TypeLayout describe(const Key& key) {
    const DebugEntry& entry = at(key.entry);
    const uint64_t size = bytes_of(key);
    if (size == 0 || size > UINT32_MAX) return {};
    const auto bytes = static_cast<uint32_t>(size);

    if (key.is_bit_field) return {kBits, bytes};
    if (key.entry == half_) return {kNumber, bytes, Type::kF16};
    if (key.entry == bfloat16_) return {kNumber, bytes, Type::kBF16};
    if (is_pointer(entry)) {
      if (at(bare(entry.type)).tag == DebugEntry::kSubroutine) return {.bytes = bytes};
      return pointing_as(kPointer, bytes, entry);
    }
    switch (entry.tag) {
      case DebugEntry::kEnumeration: return {kEnum, bytes};
      case DebugEntry::kBase:
        if (entry.encoding == DebugEntry::kBoolean) return {kNumber, bytes, Type::kBool};
        return number_layout(bytes, entry.encoding == DebugEntry::kFloat,
                             entry.encoding == DebugEntry::kSigned ||
                                 entry.encoding == DebugEntry::kSignedChar || entry.name == "char");
      case DebugEntry::kArray: {
        const bool is_last = key.dimension + 1 >= entry.children.size();
        const Key element = is_last ? Key{bare(entry.type)} : Key{key.entry, key.dimension + 1};
        return {.kind = kArray, .bytes = bytes, .element = collector_.place_of(element)};
      }
      case DebugEntry::kClass:
      case DebugEntry::kStructure:
      case DebugEntry::kUnion: {
        if (is_own(entry, "Ref<")) return pointing_as(kRef, bytes, first_pointer(entry));
        if (is_own(entry, "vec<") || is_own(entry, "mat<")) {
          const DebugEntry& parts = at(bare(at(entry.children[0]).type));
          const Key first{bare(at(parts.children.at(0)).type)};
          return {.kind = kArray, .bytes = bytes, .element = collector_.place_of(first)};
        }
        TypeLayout layout{entry.tag == DebugEntry::kUnion ? kUnion : kStruct, bytes};
        add_members(entry, 0, layout.members);
        return layout;
      }
      default: return {.bytes = bytes};
    }
  }

  const DebugInfo info_;
  const DebugEntry void_;
  uint64_t half_ = 0;
  uint64_t bfloat16_ = 0;
  LayoutCollector<Key> collector_;
};

}  // namespace

std::string layout_question(const Signature& signature) {
  std::string members;
  for (size_t i = 0; i < signature.params.size(); ++i) {
    if (!signature.params[i].has_layout()) continue;
    absl::StrAppend(&members, "  decltype(rp::detail::held_by<", i, ">(rp_kernel(0))) rp_struct", i,
                    ";\n");
  }
  if (members.empty()) return "";
  // Only a use of the struct keeps its description.
  return absl::StrCat(R"(
struct rp_layouts {
  rp::half rp_half;
  rp::bfloat16 rp_bfloat16;
)",
                      members, R"(};
extern "C" __global__ void rp_use_layouts(rp_layouts* rp_all) { rp_all[1].rp_half = rp_all->rp_half; }
)");
}

Layouts read_layouts(const std::string& ptx) { return NvrtcLayouts(ptx).collect(); }

}  // namespace reprise::cuda
