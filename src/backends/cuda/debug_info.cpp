#include "backends/cuda/debug_info.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "graph/error.h"

namespace reprise::cuda {
namespace {

// The bytes of a section such as ".section .debug_info { .b8 1,2 .b32 label }". A label is 0.
class DebugSection {
 public:
  DebugSection(absl::string_view ptx, const char* name) {
    const size_t open = ptx.find('{', ptx.rfind(absl::StrCat(".section\t", name)));
    require(open != ptx.npos);
    int bits = 0;
    for (const absl::string_view word :
         absl::StrSplit(ptx.substr(open + 1, ptx.find('}', open) - open - 1),
                        absl::ByAnyChar(" \t\n,"), absl::SkipEmpty())) {
      if (absl::EndsWith(word, ":")) continue;
      if (absl::StartsWith(word, ".b") && absl::SimpleAtoi(word.substr(2), &bits)) continue;
      int64_t value = 0;
      if (!absl::SimpleAtoi(word, &value)) value = 0;
      for (int shift = 0; shift < bits; shift += 8) bytes_ += static_cast<char>(value >> shift);
    }
  }

  static void require(bool condition) {
    if (!condition) fail(RP_ERROR_INTERNAL, "cannot read the struct layouts that NVRTC gave");
  }

  size_t position() const { return position_; }
  bool at_end() const { return position_ >= bytes_.size(); }
  void seek(size_t position) { position_ = position; }

  uint64_t number(int bytes) {
    require(position_ + bytes <= bytes_.size());
    uint64_t value = 0;
    for (int i = 0; i < bytes; ++i) value |= uint64_t{uint8_t(bytes_[position_++])} << 8 * i;
    return value;
  }

  uint64_t leb128() {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const uint64_t byte = number(1);
      if (shift < 64) value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  }

  std::string text() {
    std::string value;
    while (const uint64_t c = number(1)) value += static_cast<char>(c);
    return value;
  }

 private:
  std::string bytes_;
  size_t position_ = 0;
};

struct Abbreviation {
  uint64_t tag;
  bool has_children;
  // Each attribute, and its form.
  std::vector<std::pair<uint64_t, uint64_t>> attributes;
};

std::map<uint64_t, Abbreviation> read_abbreviations(DebugSection section) {
  std::map<uint64_t, Abbreviation> abbreviations;
  while (const uint64_t code = section.leb128()) {
    Abbreviation& next = abbreviations[code] = {section.leb128(), section.number(1) != 0};
    while (true) {
      const std::pair<uint64_t, uint64_t> attribute{section.leb128(), section.leb128()};
      if (attribute.first == 0) break;
      next.attributes.push_back(attribute);
    }
  }
  return abbreviations;
}

// A member's location is a block that adds a constant.
uint64_t read_block(DebugSection& section, uint64_t length) {
  constexpr uint64_t kPlusConstant = 0x23;
  const size_t end = section.position() + length;
  const uint64_t value = length > 1 && section.number(1) == kPlusConstant ? section.leb128() : 0;
  section.seek(end);
  return value;
}

// Takes the forms of DWARF 2 and 3, other than a string that is in place.
uint64_t read_form(DebugSection& section, uint64_t form) {
  enum : uint64_t {
    kAddress = 0x01,
    kBlock2 = 0x03,
    kBlock4,
    kData2,
    kData4,
    kData8,
    kBlock = 0x09,
    kBlock1,
    kData1,
    kFlag,
    kSignedData,
    kStringPointer,
    kUnsignedData,
    kRef4 = 0x13,
  };
  switch (form) {
    case kData1:
    case kFlag: return section.number(1);
    case kData2: return section.number(2);
    case kData4:
    case kRef4:
    case kStringPointer: return section.number(4);
    case kAddress:
    case kData8: return section.number(8);
    case kSignedData:
    case kUnsignedData: return section.leb128();
    case kBlock1: return read_block(section, section.number(1));
    case kBlock2: return read_block(section, section.number(2));
    case kBlock4: return read_block(section, section.number(4));
    default: DebugSection::require(form == kBlock); return read_block(section, section.leb128());
  }
}

DebugEntry read_entry(DebugSection& section, const Abbreviation& abbreviation) {
  constexpr uint64_t kStringForm = 0x08;
  enum : uint64_t {
    kName = 0x03,
    kByteSize = 0x0b,
    kBitSize = 0x0d,
    kUpperBound = 0x2f,
    kCount = 0x37,
    kMemberLocation = 0x38,
    kEncoding = 0x3e,
    kType = 0x49,
    kLinkageName = 0x2007,
  };
  DebugEntry entry{abbreviation.tag};
  for (const auto& [attribute, form] : abbreviation.attributes) {
    if (form == kStringForm) {
      std::string text = section.text();
      if (attribute == kName) entry.name = text;
      if (attribute == kLinkageName) entry.symbol = text;
      continue;
    }
    const uint64_t value = read_form(section, form);
    switch (attribute) {
      case kByteSize: entry.bytes = value; break;
      case kBitSize: entry.bits = value; break;
      case kUpperBound: entry.count = value + 1; break;
      case kCount: entry.count = value; break;
      case kMemberLocation: entry.offset = value; break;
      case kEncoding: entry.encoding = value; break;
      case kType: entry.type = value; break;
      default: break;
    }
  }
  return entry;
}

}  // namespace

DebugInfo read_debug_info(const std::string& ptx) {
  const std::map<uint64_t, Abbreviation> abbreviations = read_abbreviations({ptx, ".debug_abbrev"});
  DebugSection section(ptx, ".debug_info");
  // There is one unit. Its length comes before its version, and two more fields after that.
  section.seek(4);
  DebugSection::require(section.number(2) <= 3);
  section.seek(11);

  DebugInfo entries;
  std::vector<uint64_t> parents;
  while (!section.at_end()) {
    const uint64_t offset = section.position();
    const uint64_t code = section.leb128();
    if (code == 0) {
      if (!parents.empty()) parents.pop_back();
      continue;
    }
    DebugSection::require(abbreviations.contains(code));
    entries[offset] = read_entry(section, abbreviations.at(code));
    if (!parents.empty()) entries[parents.back()].children.push_back(offset);
    if (abbreviations.at(code).has_children) parents.push_back(offset);
  }
  return entries;
}

}  // namespace reprise::cuda
