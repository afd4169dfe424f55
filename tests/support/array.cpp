#include "support/array.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace rp::test {
namespace {

std::vector<char> pack(const Array& array) {
  const size_t size = rp_type_size(array.type);
  std::vector<char> bytes(array.elements.size() * size);
  for (size_t i = 0; i < array.elements.size(); ++i) {
    std::memcpy(&bytes[i * size], &array.elements[i], size);
  }
  return bytes;
}

int unused_bits(rp_type type) { return 64 - 8 * static_cast<int>(rp_type_size(type)); }

std::string text(rp_type type, Bits bits) {
  return is_float(type) ? (testing::Message() << to_real(type, bits)).GetString()
                        : std::to_string(to_integer(type, bits));
}

}  // namespace

const char* spelling(rp_type type) {
  constexpr const char* kNames[] = {"bool",    "int8_t",   "uint8_t",     "int16_t",  "uint16_t",
                                    "int32_t", "uint32_t", "int64_t",     "uint64_t", "rp::half",
                                    "float",   "double",   "rp::bfloat16"};
  return kNames[type];
}

Bits from_integer(rp_type type, int64_t value) {
  if (is_float(type)) return from_real(type, static_cast<double>(value));
  if (type == RP_BOOL) return value != 0 ? 1 : 0;
  return static_cast<Bits>(value) & (~Bits{0} >> unused_bits(type));
}

Bits from_real(rp_type type, double value) {
  if (type == RP_BF16) {
    // It has 8 binary digits, and none is worth less than 2^-133.
    const double unit =
        std::isnormal(value) ? std::ldexp(1, std::max(std::ilogb(value) - 7, -133)) : 1;
    return from_real(RP_F32, std::rint(value / unit) * unit) >> 16;
  }
  if (type == RP_F16) return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  if (type == RP_F32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return std::bit_cast<Bits>(value);
}

int64_t to_integer(rp_type type, Bits bits) {
  const bool is_signed = type == RP_I8 || type == RP_I16 || type == RP_I32;
  if (!is_signed) return static_cast<int64_t>(bits);
  return static_cast<int64_t>(bits << unused_bits(type)) >> unused_bits(type);
}

double to_real(rp_type type, Bits bits) {
  if (type == RP_BF16) return to_real(RP_F32, bits << 16);
  if (type == RP_F16) return float(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
  if (type == RP_F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return std::bit_cast<double>(bits);
}

Array Array::slice(int64_t offset, int64_t width) const {
  return {type, {elements.begin() + offset, elements.begin() + offset + width}};
}

Array random_array(rp_type type, int64_t width, Random& random) {
  Array array{type, std::vector<Bits>(width)};
  for (Bits& element : array.elements) {
    const auto bits = static_cast<int64_t>(random());
    element = is_float(type) ? from_real(type, static_cast<double>(bits) * 0x1p-61)
                             : from_integer(type, type == RP_BOOL ? bits & 1 : bits);
  }
  return array;
}

Buffer upload(Stream& stream, const Array& array) {
  rp_buffer* buffer = nullptr;
  check(rp_buffer_from_host(stream.get(), array.type, pack(array).data(), array.width(), &buffer));
  return Buffer(buffer);
}

void overwrite(Stream& stream, const Buffer& buffer, const Array& array) {
  check(rp_memcpy_from_host(stream.get(), buffer.get(), pack(array).data(), array.width()));
}

Array download(Stream& stream, const Buffer& buffer) {
  Array array{buffer.type(), std::vector<Bits>(stream.width(buffer).read())};
  const size_t size = rp_type_size(array.type);
  std::vector<char> bytes(array.elements.size() * size);
  check(rp_buffer_read(stream.get(), buffer.get(), bytes.data(), array.width()));
  for (size_t i = 0; i < array.elements.size(); ++i) {
    std::memcpy(&array.elements[i], &bytes[i * size], size);
  }
  return array;
}

testing::AssertionResult same(const Array& actual, const Array& expected) {
  const rp_type type = expected.type;
  if (actual.type != type || actual.width() != expected.width()) {
    return testing::AssertionFailure()
           << "got " << actual.width() << " of " << rp_type_name(actual.type) << ", expected "
           << expected.width() << " of " << rp_type_name(type);
  }
  for (int64_t i = 0; i < expected.width(); ++i) {
    const Bits a = actual.elements[i];
    const Bits b = expected.elements[i];
    if (a == b) continue;
    if (is_float(type) && std::isnan(to_real(type, a)) && std::isnan(to_real(type, b))) continue;
    return testing::AssertionFailure()
           << rp_type_name(type) << " element " << i << " of " << expected.width() << " is "
           << text(type, a) << ", expected " << text(type, b);
  }
  return testing::AssertionSuccess();
}

Array exact_input(Reduction reduction, int64_t width, Random& random) {
  const auto [type, op] = reduction;
  Array array = random_array(type, width, random);
  const bool must_fit = type == RP_I8 || type == RP_I16 || type == RP_I32;
  int doublings = 0;
  for (Bits& element : array.elements) {
    const uint64_t roll = random();
    const bool rare = roll % (width / 8 + 2) == 0;
    if (is_float(type) && op == RP_ADD) {
      element = from_integer(type, static_cast<int64_t>(roll % 17) - 8);
    } else if (is_float(type) && op == RP_MUL) {
      element = from_real(type, (rare ? 2 : 1) * (roll >> 63 != 0 ? -1 : 1));
    } else if (must_fit && op == RP_ADD) {
      element = from_integer(type, to_integer(type, element) / (width + 1));
    } else if (must_fit && op == RP_MUL) {
      const bool doubles = rare && ++doublings < 62 - unused_bits(type);
      element = from_integer(type, (doubles ? 2 : 1) * (roll >> 63 != 0 ? -1 : 1));
    } else if (op == RP_MUL) {
      element |= 1;
    } else if (op == RP_AND || op == RP_OR) {
      const Bits bit = rare ? from_integer(type, int64_t{1} << (roll >> 58)) : 0;
      element = op == RP_OR ? bit : from_integer(type, -1) ^ bit;
    }
  }
  return array;
}

std::vector<rp_type> widenings(rp_type type) {
  switch (type) {
    case RP_BOOL:
      return {RP_I8,  RP_U8,  RP_I16, RP_U16,  RP_I32, RP_U32,
              RP_I64, RP_U64, RP_F16, RP_BF16, RP_F32, RP_F64};
    case RP_U8:
      return {RP_I16, RP_U16, RP_I32, RP_U32, RP_I64, RP_U64, RP_F16, RP_BF16, RP_F32, RP_F64};
    case RP_I8: return {RP_I16, RP_I32, RP_I64, RP_F16, RP_BF16, RP_F32, RP_F64};
    case RP_U16: return {RP_I32, RP_U32, RP_I64, RP_U64, RP_F32, RP_F64};
    case RP_I16: return {RP_I32, RP_I64, RP_F32, RP_F64};
    case RP_I32: return {RP_I64, RP_F64};
    case RP_U32: return {RP_I64, RP_U64, RP_F64};
    case RP_F16:
    case RP_BF16: return {RP_F32, RP_F64};
    case RP_F32: return {RP_F64};
    default: return {};
  }
}

std::vector<Reduction> converted_reductions() {
  std::vector<Reduction> all = {{RP_BOOL, RP_MUL}, {RP_BOOL, RP_MIN}, {RP_BOOL, RP_MAX}};
  for (const rp_type type : {RP_I8, RP_U8, RP_I16, RP_U16, RP_F16, RP_BF16}) {
    for (rp_operator op = RP_ADD; op <= (is_float(type) ? RP_MAX : RP_OR); ++op) {
      all.push_back({type, op});
    }
  }
  return all;
}

std::vector<Reduction> native_reductions() {
  std::vector<Reduction> all = {{RP_BOOL, RP_AND}, {RP_BOOL, RP_OR}};
  for (const rp_type type : {RP_I32, RP_U32, RP_I64, RP_U64, RP_F32, RP_F64}) {
    for (rp_operator op = RP_ADD; op <= (is_float(type) ? RP_MAX : RP_OR); ++op) {
      all.push_back({type, op});
    }
  }
  return all;
}

}  // namespace rp::test
