// Saving, loading and describing recordings.
#include "capi/handles.h"
#include "format/format.h"

using namespace reprise;

namespace {

using Allocation = std::unique_ptr<char, decltype(&rp_free)>;

Allocation allocate(size_t bytes) { return {static_cast<char*>(operator new(bytes)), rp_free}; }

std::vector<std::string> targets_of(const rp_save_options* options) {
  const rp_save_options chosen = read_options(options);
  std::vector<std::string> targets;
  for (const char* target : required(chosen.targets, chosen.target_count, "targets")) {
    targets.emplace_back(&required(target, "a target"));
  }
  return targets;
}

}  // namespace

void rp_free(void* data) { operator delete(data); }

rp_status rp_recording_save(const rp_recording* recording, const char* path,
                            const rp_save_options* options) {
  return guarded([&] {
    format::save_file(*required(recording, "recording").frozen, targets_of(options),
                      &required(path, "path"));
  });
}

rp_status rp_recording_save_memory(const rp_recording* recording, const rp_save_options* options,
                                   void** data, size_t* size) {
  clear(data);
  if (size != nullptr) *size = 0;
  return guarded([&] {
    required(data, "data");
    required(size, "size");
    Allocation file(nullptr, rp_free);
    size_t filled = 0;
    format::save(
        *required(recording, "recording").frozen, targets_of(options),
        [&](uint64_t bytes) { file = allocate(bytes); },
        [&](std::string_view bytes) { filled += bytes.copy(file.get() + filled, bytes.size()); });
    *data = file.release();
    *size = filled;
  });
}

rp_status rp_recording_load(const char* path, rp_recording** recording) {
  clear(recording);
  return guarded([&] {
    rp_recording*& result = required(recording, "recording");
    result = new rp_recording{format::load_file(&required(path, "path"))};
  });
}

rp_status rp_recording_load_memory(const void* data, size_t size, rp_recording** recording) {
  clear(recording);
  return guarded([&] {
    rp_recording*& result = required(recording, "recording");
    const std::span file = required(static_cast<const char*>(data), size, "data");
    result = new rp_recording{format::load({file.data(), file.size()})};
  });
}

rp_status rp_recording_describe(const rp_recording* recording, const rp_describe_options* options,
                                char** json) {
  clear(json);
  return guarded([&] {
    char*& result = required(json, "json");
    const std::string text =
        format::describe(*required(recording, "recording").frozen, read_options(options));
    result = allocate(text.size() + 1).release();
    std::memcpy(result, text.c_str(), text.size() + 1);
  });
}
