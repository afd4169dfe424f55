#include "backends/cpu/calls/object_call.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <mutex>

#include <absl/cleanup/cleanup.h>
#include <absl/container/fixed_array.h>

#include "graph/digest.h"
#include "graph/error.h"
#include "graph/hash_map.h"

namespace reprise::cpu {
namespace {

using ObjectEntry = void (*)(void* const*);

// With a space on either side of each.
std::string processor_features() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("flags") || line.starts_with("Features")) return line + ' ';
  }
  return {};
}

// Loading runs the object's constructors, which may already use them.
void require_features(std::string_view needed) {
  static const auto& present = *new std::string(processor_features());
  while (!needed.empty()) {
    const std::string name(needed.substr(0, needed.find(' ')));
    if (present.find(' ' + name + ' ') == std::string::npos) {
      fail(RP_ERROR_UNAVAILABLE, "its code was compiled for a processor with ", name,
           ", which this one lacks");
    }
    needed.remove_prefix(std::min(needed.size(), name.size() + 1));
  }
}

// The loader knows an object by its path, and descriptors are reused. So each path is spelt anew.
std::string unique_path(int descriptor, size_t number) {
  std::string path = "/proc/self/fd/";
  for (; number != 0; number /= 2) path += number % 2 == 0 ? "./" : ".//";
  return absl::StrCat(path, descriptor);
}

ObjectEntry load_object(std::string_view object) {
  static size_t loads = 0;
  const int descriptor = memfd_create("reprise.object", MFD_CLOEXEC);
  const auto refuse = [](const char* reason) {
    fail(RP_ERROR_UNAVAILABLE, "cannot load its code: ", reason);
  };
  if (descriptor < 0) refuse(std::strerror(errno));
  const absl::Cleanup close_file = [&] { close(descriptor); };
  while (!object.empty()) {
    const ssize_t written = write(descriptor, object.data(), object.size());
    if (written < 0 && errno != EINTR) refuse(std::strerror(errno));
    object.remove_prefix(std::max<ssize_t>(written, 0));
  }
  void* const handle = dlopen(unique_path(descriptor, ++loads).c_str(), RTLD_NOW);
  void* const entry = handle != nullptr ? dlsym(handle, "rp_run") : nullptr;
  if (entry == nullptr) refuse(dlerror());
  return reinterpret_cast<ObjectEntry>(entry);
}

// An object is loaded once and stays, as the threads of an OpenMP library outlive its users.
rp_status prepare_object(void* /*user_data*/, const rp_call_frame* frame, void** state) {
  static auto& mutex = *new std::mutex;
  static auto& loaded = *new HashMap<Digest, ObjectEntry>;
  const std::string_view attributes(static_cast<const char*>(frame->attributes),
                                    frame->attribute_bytes);
  const size_t end = attributes.find('\0');
  if (end == std::string_view::npos) fail(RP_ERROR_CALL, "its attributes hold no code");
  const Digest digest = digest_of({attributes});
  const std::lock_guard lock(mutex);
  ObjectEntry& entry = loaded[digest];
  if (entry == nullptr) {
    require_features(attributes.substr(0, end));
    entry = load_object(attributes.substr(end + 1));
  }
  *state = reinterpret_cast<void*>(entry);
  return RP_OK;
}

[[gnu::hot]] rp_status run_object(void* state, const rp_call_frame* frame) try {
  absl::FixedArray<void*, 64> addresses(frame->arg_count);
  for (size_t i = 0; i < addresses.size(); ++i) addresses[i] = frame->args[i].data;
  reinterpret_cast<ObjectEntry>(state)(addresses.data());
  return RP_OK;
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  return rp_call_fail(frame, RP_ERROR_DATA, error.what());
}

}  // namespace

rp_call_definition object_definition() {
  return {.struct_size = sizeof(rp_call_definition),
          .name = "reprise.object",
          .version = 1,
          .platform = "cpu",
          .run = run_object,
          .prepare = prepare_object};
}

}  // namespace reprise::cpu
