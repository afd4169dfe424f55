// Entries in a directory that any number of threads and processes share, with no locks. An entry
// appears whole, by a rename, and is checked when it is read. Trouble with files is never thrown.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include <reprise/profile.h>

#include "graph/digest.h"

namespace reprise {

struct DiskCache {
  // Sets `bytes` on a hit. An entry that was written with another `version` is stale.
  rp_cache_result read(const Digest& name, const Digest& version, std::string& bytes) const;
  // Returns false if the directory cannot be written.
  bool write(const Digest& name, const Digest& version, std::string_view bytes) const;

  // Empty if the cache is off.
  std::filesystem::path directory;
  uint64_t max_bytes;
};

// From the environment. Empty if that turns the cache off, or names no home.
std::filesystem::path default_cache_directory();

}  // namespace reprise
