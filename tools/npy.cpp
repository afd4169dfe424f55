#include "npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <deque>
#include <optional>
#include <span>
#include <string_view>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <reprise/shapes.hpp>

#include "errors.h"
#include "values.h"

namespace tool {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kMaxHeaderBytes = 1 << 20;
constexpr size_t kMaxDimensions = 64;
constexpr int64_t kMaxWidth = int64_t{1} << 48;
constexpr int kMaxNesting = 32;
constexpr int64_t kMaxRecordBytes = 1 << 30;
constexpr size_t kAlignment = 64;

// NumPy's letter and word for each rp_type_category. It saves a bfloat16 as two plain bytes.
constexpr std::string_view kLetters = "biufV";
constexpr const char* kWords[] = {"bool", "int", "uint", "float", "bfloat"};

bool is_record(rp_type type) { return rp_type_category_of(type) == RP_CATEGORY_RECORD; }

// As in "f4".
std::string code_of(rp_type type) {
  return concat(kLetters[rp_type_category_of(type)], rp_type_size(type));
}

// -1 if there is none.
rp_type type_of_code(std::string_view code) {
  for (rp_type type = 0; rp_type_size(type) > 0; ++type) {
    if (code_of(type) == code) return type;
  }
  return -1;
}

std::string both_names(rp_type type) {
  if (type == RP_BOOL || is_record(type)) return rp_type_name(type);
  return concat(rp_type_name(type), " (", kWords[rp_type_category_of(type)], 8 * rp_type_size(type),
                ")");
}

int64_t bytes_of(const rp_record_field& field) {
  auto bytes = static_cast<int64_t>(rp_type_size(field.type));
  for (const int64_t extent : std::span(field.shape.extents, field.shape.rank)) {
    bytes = std::min(bytes * std::min(extent, kMaxRecordBytes), kMaxRecordBytes);
  }
  return bytes;
}

// The next three give Python's literals.

std::string tuple_of(std::span<const int64_t> numbers) {
  return concat("(", absl::StrJoin(numbers, ", "), numbers.size() == 1 ? ",)" : ")");
}

std::string string_of(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool is_plain = c != '\'' && c != '\\' && std::iscntrl(uint8_t(c)) == 0;
    escaped += is_plain ? std::string(1, c) : absl::StrCat("\\x", absl::Hex(c, absl::kZeroPad2));
  }
  return "'" + escaped + "'";
}

// A record's gaps are fields of plain bytes with no name.
std::string descr_of(rp_type type) {
  if (!is_record(type))
    return concat('\'', rp_type_size(type) == 1 ? '|' : '<', code_of(type), '\'');
  std::string items;
  int64_t end = 0;
  const auto pad_to = [&](int64_t offset) {
    if (offset > end) items += concat("('', '|V", offset - end, "'), ");
  };
  for (size_t i = 0; i < rp_type_field_count(type); ++i) {
    rp_record_field field{};
    rp::check(rp_type_field(type, i, &field));
    pad_to(field.offset);
    items += concat("(", string_of(field.name), ", ", descr_of(field.type), ", ",
                    tuple_of(std::span(field.shape.extents, field.shape.rank)), "), ");
    end = field.offset + bytes_of(field);
  }
  pad_to(static_cast<int64_t>(rp_type_size(type)));
  return "[" + items + "]";
}

std::string utf8_of_latin1(const std::string& text) {
  std::string utf8;
  for (const uint8_t c : text) {
    if (c >= 0x80) utf8 += static_cast<char>(0xc0 | c >> 6);
    utf8 += static_cast<char>(c >= 0x80 ? c & 0xbf : c);
  }
  return utf8;
}

// Gives fewer bytes if the stream ends.
std::string read_up_to(std::istream& in, size_t size) {
  std::string bytes;
  while (bytes.size() < size && in) {
    const size_t before = bytes.size();
    bytes.resize(std::min(size, 2 * before + (1 << 20)));
    in.read(bytes.data() + before, static_cast<std::streamsize>(bytes.size() - before));
    bytes.resize(before + in.gcount());
  }
  if (in.bad()) fail(RP_ERROR_FILE, "cannot read: ", std::strerror(errno));
  return bytes;
}

void check_data_length(int64_t found, const NpyHeader& header) {
  if (found < header.bytes()) {
    fail(RP_ERROR_FORMAT, "the file is truncated: it has ", found, " of its ", header.bytes(),
         " bytes of data");
  }
}

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  HeaderParser(std::string_view text, rp_type expected) : rest_(text), expected_(expected) {}

  NpyHeader parse() {
    std::optional<bool> big_endian;
    std::optional<bool> fortran_order;
    std::optional<std::vector<int64_t>> shape;
    sequence("{", "}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        big_endian = dtype_is_big_endian();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape = dimensions();
      } else {
        malformed();
      }
    });
    if (!big_endian || !fortran_order || !shape) malformed();
    return {expected_, *big_endian, *fortran_order, *shape, width_of(*shape)};
  }

 private:
  [[noreturn]] static void malformed() { fail(RP_ERROR_FORMAT, "its .npy header is malformed"); }

  static int64_t width_of(const std::vector<int64_t>& shape) {
    if (std::ranges::count(shape, 0) > 0) return 0;
    int64_t width = 1;
    for (const int64_t extent : shape) {
      if (extent > kMaxWidth / width) {
        fail(RP_ERROR_LIMIT, "an array has at most ", kMaxWidth, " elements");
      }
      width *= extent;
    }
    return width;
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed();
  }

  void sequence(std::string_view open, std::string_view close, auto read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const size_t end = rest_.find(quote);
    if (end == std::string_view::npos) malformed();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool is_next(std::string_view token) {
    const std::string_view before = rest_;
    const bool found = accept(token);
    rest_ = before;
    return found;
  }

  [[noreturn]] void refuse_dtype(const std::string& found) const {
    fail(RP_ERROR_TYPE, "it holds ", found, " but the recording takes ", both_names(expected_));
  }

  rp_type number_type(std::string_view descr) const {
    const rp_type found = type_of_code(descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0));
    if (found < 0) refuse_dtype(concat("the dtype '", descr.substr(0, 32), "'"));
    return found;
  }

  bool dtype_is_big_endian() {
    if (is_next("[") && !is_record(expected_)) refuse_dtype("a structured dtype");
    const std::optional<std::string_view> descr =
        is_next("[") ? std::nullopt : std::optional(string());
    const rp_type found = descr ? number_type(*descr) : record_type(0);
    if (found != expected_) refuse_dtype(both_names(found));
    return descr && descr->starts_with('>');
  }

  // As in [('at', '<f4', (2,)), ('id', '|u1'), ('', '|V3')].
  rp_type record_type(int depth) {
    if (depth == kMaxNesting) malformed();
    std::deque<std::string> names;
    std::vector<rp_record_field> fields;
    int64_t end = 0;
    sequence("[", "]", [&] {
      expect("(");
      const std::string& name = names.emplace_back(string());
      expect(",");
      if (name.empty()) {
        end += gap_bytes();
      } else {
        fields.push_back(
            {name.c_str(), static_cast<uint32_t>(end), field_type(depth), field_shape()});
        end += bytes_of(fields.back());
      }
      expect(")");
      if (end >= kMaxRecordBytes) malformed();
    });
    rp_type type = -1;
    rp::check(rp_type_record(end, fields.data(), fields.size(), &type));
    return type;
  }

  int gap_bytes() {
    const std::string_view descr = string();
    const std::optional<int> bytes =
        descr.starts_with("|V") ? parse_count(descr.substr(2)) : std::nullopt;
    if (!bytes) malformed();
    return *bytes;
  }

  rp_type field_type(int depth) {
    if (is_next("[")) return record_type(depth + 1);
    const std::string_view descr = string();
    if (descr.starts_with('>')) refuse_dtype("records with a big-endian field");
    return number_type(descr);
  }

  rp_shape field_shape() { return accept(",") ? rp::Shape(dimensions()).get() : rp_shape{}; }

  std::vector<int64_t> dimensions() {
    std::vector<int64_t> shape;
    sequence("(", ")", [&] {
      int64_t extent = -1;
      const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent).ptr;
      if (extent < 0 || shape.size() == kMaxDimensions) malformed();
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote long integers so.
      shape.push_back(extent);
    });
    return shape;
  }

  std::string_view rest_;
  rp_type expected_;
};

std::string to_c_order(const std::string& data, const NpyHeader& header) {
  struct Axis {
    int64_t extent;
    int64_t stride;
    int64_t at = 0;
  };
  const auto element = static_cast<int64_t>(rp_type_size(header.type));
  std::vector<Axis> axes;
  int64_t stride = element;
  for (const int64_t extent : header.shape) {
    if (extent > 1) axes.push_back({extent, stride});
    stride *= extent;
  }
  std::string ordered(data.size(), '\0');
  int64_t from = 0;
  for (int64_t to = 0; to < header.bytes(); to += element) {
    std::memcpy(&ordered[to], &data[from], element);
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      from += axis->stride;
      if (++axis->at < axis->extent) break;
      from -= axis->stride * axis->extent;
      axis->at = 0;
    }
  }
  return ordered;
}

}  // namespace

NpyHeader read_npy_header(std::istream& in, rp_type expected) {
  const std::string magic = read_up_to(in, kMagic.size());
  if (magic.starts_with("PK\3\4")) {
    fail(RP_ERROR_FORMAT, "it is an .npz archive; save the one array with numpy.save");
  }
  if (magic != kMagic) fail(RP_ERROR_FORMAT, "it is not a .npy file");
  const auto read = [&](size_t size) {
    std::string bytes = read_up_to(in, size);
    if (bytes.size() < size) fail(RP_ERROR_FORMAT, "the file is truncated within its header");
    return bytes;
  };
  const int version = static_cast<unsigned char>(read(2)[0]);
  if (version < 1 || version > 3) {
    fail(RP_ERROR_FORMAT, "it has .npy version ", version, " but only 1 to 3 are known");
  }
  const std::string length_bytes = read(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kMaxHeaderBytes) {
    fail(RP_ERROR_LIMIT, "a .npy header has at most ", kMaxHeaderBytes, " bytes");
  }
  return HeaderParser(version == 3 ? read(length) : utf8_of_latin1(read(length)), expected).parse();
}

std::string read_npy_data(std::istream& in, const NpyHeader& header) {
  std::string data = read_up_to(in, header.bytes());
  check_data_length(std::ssize(data), header);
  if (header.big_endian) {
    const auto element = static_cast<ptrdiff_t>(rp_type_size(header.type));
    for (auto at = data.begin(); at != data.end(); at += element) std::reverse(at, at + element);
  }
  if (header.fortran_order && header.width > 1) return to_c_order(data, header);
  return data;
}

void skip_npy_data(std::istream& in, const NpyHeader& header) {
  const std::streampos start = in.tellg();
  const bool can_seek = start != std::streampos(-1);
  check_data_length(
      can_seek ? in.seekg(0, std::ios::end).tellg() - start : in.ignore(header.bytes()).gcount(),
      header);
}

std::string npy_prefix(rp_type type, const std::vector<int64_t>& shape) {
  std::string dict = concat("{'descr': ", descr_of(type),
                            ", 'fortran_order': False, 'shape': ", tuple_of(shape), ", }");
  const bool fits_version_1 = dict.size() + kAlignment <= UINT16_MAX &&
                              std::ranges::all_of(dict, [](uint8_t c) { return c < 0x80; });
  std::string length(fits_version_1 ? 2 : 4, '\0');
  const size_t unpadded = kMagic.size() + 2 + length.size() + dict.size() + 1;
  dict.append(-unpadded % kAlignment, ' ').push_back('\n');
  const auto bytes = static_cast<uint32_t>(dict.size());
  std::memcpy(length.data(), &bytes, length.size());
  return concat(kMagic, fits_version_1 ? '\1' : '\3', '\0', length, dict);
}

}  // namespace tool
