#include <mutex>
#include <set>

#include "backends/cache/binary_cache.h"
#include "capi/boundary.h"

using namespace reprise;

rp_status rp_cache_configure(const rp_cache_options* options) {
  return guarded([&] {
    const rp_cache_options chosen = read_options(options);
    CacheSettings settings{std::nullopt, chosen.disk_bytes, chosen.memory_bytes};
    if (chosen.directory != nullptr) settings.directory = chosen.directory;
    configure_cache(settings);
  });
}

const char* rp_cache_directory() {
  const char* directory = "";
  guarded([&] {
    // Never destroyed, unlike a thread's own variables, which exit handlers outlive.
    static auto& known = *new std::set<std::string>;
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    directory = known.insert(cache_directory()).first->c_str();
  });
  return directory;
}
