#include <ostream>

#include <cereal/archives/portable_binary.hpp>

#include "format/code.h"
#include "format/format.h"
#include "format/header.h"
#include "format/tables.h"

namespace reprise::format {
namespace {

// Leaves room for later versions to charge more for the same statements.
constexpr uint64_t kEffortMargin = 4;

class Writer : private std::streambuf {
 public:
  Writer(const Tables& tables, Sink sink) : tables_(tables), sink_(sink) {}

  void write(const Frozen& frozen, const std::vector<AnyKernel>& kernels,
             const StoredBinaries& code) {
    const Recording& recording = frozen.recording();
    text(frozen.device());
    archive_(frozen.disabled_passes());
    text(recording.metadata);
    each(tables_.blobs(), [&](const std::string* blob) { bytes(*blob); });
    each(kernels, [&](const AnyKernel& any) {
      const auto write_tag = [&](uint8_t tag) { archive_(tag); };
      std::visit([&](const auto& kernel) { walk_kernel(*this, *kernel, write_tag); }, any);
    });
    each(recording.statements, [&](const Statement& statement) {
      visit_action(statement.action, [&]<class T>(const T& action) {
        archive_(Schema<T>::kTag);
        walk(*this, action);
      });
      each(statement.args, [&](ValueId arg) { archive_(arg); });
      text(statement.label);
    });
    each(recording.outputs, [&](const Output& output) {
      text(output.name);
      archive_(output.id);
    });
    each(code, [&](const auto& entry) {
      const Binary& binary = *entry.second;
      archive_(binary.key[0], binary.key[1]);
      text(binary.target);
      bytes(binary.bytes);
      text(binary.host);
    });
  }

  // The `io` of schema.h.
  void number(const char* /*name*/, auto value) { archive_(value); }
  void flag(const char* /*name*/, bool value) { archive_(static_cast<uint8_t>(value)); }
  template <class Enum>
  void choice(const char* /*name*/, Enum value, Enum first, Enum /*last*/) {
    archive_(static_cast<uint8_t>(static_cast<int>(value) - static_cast<int>(first)));
  }
  void element_type(const char* name, Type type) {
    archive_(is_record(type) ? kRecordTag : static_cast<uint8_t>(type));
    if (!is_record(type)) return;
    archive_(static_cast<uint32_t>(size_of(type)));
    each(record_of(type).fields, [&](const RecordField& field) {
      text(field.name);
      archive_(field.offset);
      element_type(name, field.type);
      each(field.shape, [&](int64_t extent) { archive_(static_cast<uint32_t>(extent)); });
    });
  }
  void text(const char* /*name*/, const std::string& value, size_t /*limit*/) { text(value); }
  void bytes(const char* /*name*/, const std::string& value) { bytes(value); }
  void list(const char* /*name*/, const auto& items, size_t /*limit*/) {
    each(items, [&](const auto& item) { walk(*this, item); });
  }
  void blob(const char* /*name*/, const Bytes& bytes) { archive_(tables_.index_of(bytes)); }
  void kernel(const char* /*name*/, const auto& kernel) { archive_(tables_.index_of(*kernel)); }

 private:
  std::streamsize xsputn(const char* data, std::streamsize size) override {
    sink_({data, static_cast<size_t>(size)});
    return size;
  }

  void each(const auto& items, auto write_item) {
    archive_(static_cast<uint32_t>(items.size()));
    for (const auto& item : items) write_item(item);
  }

  void text(const std::string& value) {
    archive_(static_cast<uint32_t>(value.size()), cereal::binary_data(value.data(), value.size()));
  }

  void bytes(const std::string& value) {
    archive_(uint64_t{value.size()}, cereal::binary_data(value.data(), value.size()));
  }

  const Tables& tables_;
  Sink sink_;
  std::ostream stream_{this};
  cereal::PortableBinaryOutputArchive archive_{
      stream_, cereal::PortableBinaryOutputArchive::Options::LittleEndian()};
};

// How many zeros make a payload long enough for the loader to grant the recording's effort.
uint64_t padding_for(const Recording& recording, uint64_t payload_bytes) {
  const uint64_t effort = kEffortMargin * recording.sizes.effort();
  const uint64_t granted = kFreeEffort + kEffortPerByte * payload_bytes;
  return effort <= granted ? 0 : (effort - granted) / kEffortPerByte + 1;
}

void write_zeros(uint64_t count, Sink sink) {
  static constexpr char kZeros[256] = {};
  for (uint64_t done = 0; done < count; done += sizeof(kZeros)) {
    sink({kZeros, std::min<uint64_t>(sizeof(kZeros), count - done)});
  }
}

}  // namespace

// The payload is encoded twice, first for the header, so that it is never held in memory.
void save(const Frozen& frozen, std::span<const std::string> targets,
          absl::FunctionRef<void(uint64_t)> start, Sink sink) {
  const StoredBinaries code = code_of(frozen, targets);
  const Tables tables(frozen.recording());
  const std::vector<AnyKernel> kernels = with_layouts(tables.kernels(), frozen, targets);

  uint64_t length = 0;
  Checksum checksum;
  const auto measure = [&](std::string_view bytes) {
    length += bytes.size();
    checksum.add(bytes);
  };
  Writer(tables, measure).write(frozen, kernels, code);
  const uint64_t padding = padding_for(frozen.recording(), length);
  if (kHeaderBytes + length + padding > kMaxFileBytes) {
    fail(RP_ERROR_LIMIT, "a saved recording has at most ", kMaxFileBytes, " bytes");
  }
  write_zeros(padding, measure);

  start(kHeaderBytes + length);
  sink(write_header({length, checksum.value()}));
  Writer(tables, sink).write(frozen, kernels, code);
  write_zeros(padding, sink);
}

}  // namespace reprise::format
