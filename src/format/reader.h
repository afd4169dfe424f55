// Reads a payload's fields and trusts none: every length is checked against the bytes that are
// left before anything is allocated, and every enumerator and index against its range.
#pragma once

#include <istream>
#include <string_view>

#include <cereal/archives/portable_binary.hpp>

#include "format/format.h"
#include "format/pages.h"
#include "format/schema.h"

namespace reprise::format {

class Reader {
 public:
  Reader(const Header& header, Pieces pieces)
      : version_(header.version), source_(header.payload_bytes, pieces) {}

  uint32_t version() const { return version_; }

  bool rest_is_zeros() {
    while (source_.left() > 0) {
      if (source_.take_some(SIZE_MAX).find_first_not_of('\0') != std::string::npos) return false;
    }
    return true;
  }

  template <class T>
  T read(const char* name) {
    require_left(name, sizeof(T));
    T value;
    archive_(value);
    return value;
  }

  // Of items that follow, which take a byte or more each.
  uint32_t count(const char* name, size_t limit = UINT32_MAX) {
    const auto count = read<uint32_t>(name);
    require_left(name, count);
    if (count > limit) {
      fail(RP_ERROR_LIMIT, "the length of the ", name, " is ", count, " but the limit is ", limit);
    }
    return count;
  }

  std::string text(const char* name, size_t limit = limits::kNameBytes) {
    std::string value = source_.take(count(name, limit));
    if (value.find('\0') != std::string::npos) malformed("the ", name, " has a null byte");
    return value;
  }

  std::string bytes(const char* name) {
    const auto size = read<uint64_t>(name);
    require_left(name, size);
    return source_.take(size);
  }

  // The `io` of schema.h.
  template <class T>
  void number(const char* name, T& value) {
    value = read<T>(name);
  }
  void flag(const char* name, bool& value) { choice(name, value, false, true); }
  template <class Enum>
  void choice(const char* name, Enum& value, Enum first, Enum last) {
    const int code = read<uint8_t>(name);
    if (code > static_cast<int>(last) - static_cast<int>(first)) {
      malformed(code, " is not a valid ", name);
    }
    value = static_cast<Enum>(static_cast<int>(first) + code);
  }
  void element_type(const char* name, Type& type, size_t depth = 0) {
    const int code = read<uint8_t>(name);
    type = static_cast<Type>(code);
    if (code < kTypeCount) return;
    if (code != kRecordTag || version_ < 2) malformed(code, " is not a valid ", name);
    check_record_depth(depth + 1);
    RecordType record{read<uint32_t>("record's size")};
    record.fields.resize(count("record's fields", limits::kRecordBytes));
    for (RecordField& field : record.fields) {
      field.name = text("field's name");
      field.offset = read<uint32_t>("field's offset");
      element_type(name, field.type, depth + 1);
      field.shape.resize(count("field's shape", RP_MAX_RANK));
      for (int64_t& extent : field.shape) extent = read<uint32_t>("field's shape");
    }
    type = record_type(std::move(record));
  }
  void text(const char* name, std::string& value, size_t limit) { value = text(name, limit); }
  void bytes(const char* name, std::string& value) { value = bytes(name); }
  void list(const char* name, auto& items, size_t limit) {
    items.resize(count(name, limit));
    for (auto& item : items) walk(*this, item);
  }
  void blob(const char* /*name*/, Bytes& bytes) { bytes = entry("blob", blobs); }
  AnyKernel kernel() { return entry("kernel", kernels); }

  template <class... Parts>
  [[noreturn]] static void malformed(const Parts&... parts) {
    fail(RP_ERROR_FORMAT, parts...);
  }

  std::vector<Bytes> blobs;
  std::vector<AnyKernel> kernels;

 private:
  class Source : public std::streambuf {
   public:
    Source(uint64_t bytes, Pieces pieces) : pieces_(pieces), to_come_(bytes) {
      if (bytes == 0 || sgetc() != 1) malformed("it is not a little-endian archive");
    }

    uint64_t left() const { return to_come_ + (egptr() - gptr()); }

    std::string_view take_some(size_t most) {
      sgetc();
      const size_t size = std::min<size_t>(most, egptr() - gptr());
      setg(eback(), gptr() + size, egptr());
      return {gptr() - size, size};
    }

    std::string take(size_t size) {
      std::string bytes;
      bytes.reserve(size);
      // The CPU's kernels read a large constant where it lies.
      if (size >= kHugePageBytes) advise_pages(bytes.data(), size, MADV_HUGEPAGE);
      while (bytes.size() < size) bytes += take_some(size - bytes.size());
      return bytes;
    }

   private:
    static constexpr size_t kHugePageBytes = 2 << 20;

    int_type underflow() override {
      if (to_come_ == 0) return traits_type::eof();
      const std::string_view piece = pieces_();
      to_come_ -= piece.size();
      char* begin = const_cast<char*>(piece.data());
      setg(begin, begin, begin + piece.size());
      return traits_type::to_int_type(*begin);
    }

    Pieces pieces_;
    uint64_t to_come_;
  };

  void require_left(const char* name, uint64_t bytes) const {
    if (bytes > source_.left()) malformed("it ends within the ", name);
  }

  template <class T>
  T entry(const char* name, const std::vector<T>& table) {
    const auto index = read<uint32_t>(name);
    if (index >= table.size()) malformed("there is no ", name, " ", index);
    return table[index];
  }

  const uint32_t version_;
  Source source_;
  std::istream stream_{&source_};
  cereal::PortableBinaryInputArchive archive_{stream_};
};

}  // namespace reprise::format
