#include "graph/digest.h"

#include <absl/strings/str_cat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace reprise {

Digest digest_of(std::initializer_list<std::string_view> parts) {
  // The digest so far, then that of the next part.
  XXH128_hash_t pair[2] = {};
  for (const std::string_view part : parts) {
    pair[1] = XXH3_128bits(part.data(), part.size());
    pair[0] = XXH3_128bits(pair, sizeof(pair));
  }
  return {pair[0].high64, pair[0].low64};
}

std::string hex_of(const Digest& digest) {
  return absl::StrCat(absl::Hex(digest[0], absl::kZeroPad16),
                      absl::Hex(digest[1], absl::kZeroPad16));
}

}  // namespace reprise
