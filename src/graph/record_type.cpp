#include "graph/record_type.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include <reprise/reprise.h>

#include "graph/limits.h"

namespace reprise {
namespace {

struct KnownRecord {
  Type type;
  std::string name;
  size_t depth;
};

class KnownRecords {
 public:
  using Entry = std::pair<const RecordType, KnownRecord>;

  Type add(RecordType record, std::string name, size_t depth) {
    const std::lock_guard lock(mutex_);
    if (const auto found = by_fields_.find(record); found != by_fields_.end()) {
      return found->second.type;
    }
    if (by_number_.size() == kMostRecordTypes) {
      fail(RP_ERROR_LIMIT, "a process has at most ", kMostRecordTypes, " record types");
    }
    const auto type = static_cast<Type>(record.bytes * kMostRecordTypes + by_number_.size());
    // It must not fail once the map has the entry.
    if (by_number_.size() == by_number_.capacity()) by_number_.reserve(2 * by_number_.size() + 1);
    by_number_.push_back(
        &*by_fields_.emplace(std::move(record), KnownRecord{type, std::move(name), depth}).first);
    return type;
  }

  const Entry* find(Type type) {
    const std::lock_guard lock(mutex_);
    const uint32_t number = static_cast<uint32_t>(type) % kMostRecordTypes;
    const bool is_known = number < by_number_.size() && by_number_[number]->second.type == type;
    return is_known ? by_number_[number] : nullptr;
  }

 private:
  std::mutex mutex_;
  std::map<RecordType, KnownRecord> by_fields_;
  std::vector<const Entry*> by_number_;
};

// Never destroyed: buffers may be used by static destructors.
KnownRecords& known_records() {
  static KnownRecords& instance = *new KnownRecords;
  return instance;
}

// Returns the offset of its end.
uint64_t check_record_field(const RecordField& field, uint64_t start, uint64_t record_bytes) {
  const auto refuse = [&](const auto&... why) {
    fail(RP_ERROR_ARGUMENT, "the record's field \"", field.name, "\" ", why...);
  };
  limits::check_name(field.name);
  if (field.offset < start) refuse("starts before the end of the one before it");
  if (field.shape.size() > RP_MAX_RANK) refuse("has more than ", int{RP_MAX_RANK}, " axes");
  uint64_t bytes = size_of(field.type);
  for (const int64_t extent : field.shape) {
    if (extent <= 0) refuse("has an extent of ", extent);
    bytes = std::min(bytes * std::min<uint64_t>(extent, record_bytes + 1), record_bytes + 1);
  }
  if (field.offset + bytes > record_bytes) refuse("ends past byte ", record_bytes);
  return field.offset + bytes;
}

// Such as "{at: f32[2] at 0, id: u8 at 8} of 12 bytes".
std::string record_text(const RecordType& record) {
  constexpr size_t kMostBytes = 400;
  std::string text;
  for (const RecordField& field : record.fields) {
    absl::StrAppend(&text, text.empty() ? "{" : ", ");
    if (text.size() > kMostBytes) return absl::StrCat(text, "...} of ", record.bytes, " bytes");
    absl::StrAppend(&text, field.name, ": ", text_of(field), " at ", field.offset);
  }
  return absl::StrCat(text, "} of ", record.bytes, " bytes");
}

}  // namespace

Type record_type(RecordType record) {
  if (record.bytes > limits::kRecordBytes) {
    fail(RP_ERROR_LIMIT, "a record has at most ", limits::kRecordBytes, " bytes, but this has ",
         record.bytes);
  }
  if (record.fields.empty()) fail(RP_ERROR_ARGUMENT, "a record needs a field");
  std::set<std::string_view> names;
  uint64_t end = 0;
  size_t depth = 1;
  for (const RecordField& field : record.fields) {
    if (field.name.empty() || !names.insert(field.name).second) {
      fail(RP_ERROR_ARGUMENT, "each field of a record needs a name of its own");
    }
    end = check_record_field(field, end, record.bytes);
    if (is_record(field.type)) {
      depth = std::max(depth, known_records().find(field.type)->second.depth + 1);
    }
  }
  check_record_depth(depth);
  std::string name = record_text(record);
  return known_records().add(std::move(record), std::move(name), depth);
}

const RecordType& record_of(Type type) { return known_records().find(type)->first; }

bool is_known_record(Type type) { return is_record(type) && known_records().find(type) != nullptr; }

const char* record_name(Type type) { return known_records().find(type)->second.name.c_str(); }

void check_record_depth(size_t depth) {
  if (depth > limits::kRecordDepth) {
    fail(RP_ERROR_LIMIT, "records nest at most ", limits::kRecordDepth, " deep");
  }
}

std::string text_of(const RecordField& field) {
  std::string text = name_of(field.type);
  for (const int64_t extent : field.shape) absl::StrAppend(&text, "[", extent, "]");
  return text;
}

}  // namespace reprise
