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
  thread_local std::string directory;
  return guarded([] { directory = cache_directory(); }) == RP_OK ? directory.c_str() : "";
}
