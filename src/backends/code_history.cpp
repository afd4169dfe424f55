#include "backends/code_history.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

namespace reprise {

const char* name_of_cache_result(rp_cache_result result) {
  switch (result) {
    case RP_CACHE_HIT_MEMORY: return "hit in memory";
    case RP_CACHE_HIT_DISK: return "hit on disk";
    case RP_CACHE_HIT_RECORDING: return "hit in the saved recording";
    case RP_CACHE_MISS_ABSENT: return "miss: no entry";
    case RP_CACHE_MISS_DISABLED: return "miss: the disk cache is off";
    case RP_CACHE_MISS_STALE: return "miss: entry from another compiler";
    case RP_CACHE_MISS_DAMAGED: return "miss: damaged entry";
    case RP_CACHE_MISS_UNUSABLE: return "miss: unusable directory";
    default: return "unknown";
  }
}

std::string join_names(std::span<const std::string> names) {
  constexpr int kMostShown = 6;
  std::string joined;
  int shown = 0;
  for (auto name = names.begin(); name != names.end(); ++shown) {
    if (shown > 0) joined += " + ";
    if (shown == kMostShown) return absl::StrCat(joined, names.end() - name, " more");
    const auto next = std::find_if(name, names.end(), [&](auto& other) { return other != *name; });
    joined += *name;
    if (next - name > 1) absl::StrAppend(&joined, " x", next - name);
    name = next;
  }
  return joined;
}

}  // namespace reprise
