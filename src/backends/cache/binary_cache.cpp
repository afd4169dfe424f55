#include "backends/cache/binary_cache.h"

#include <list>
#include <mutex>

#include "backends/cache/disk_cache.h"
#include "graph/hash_map.h"

namespace reprise {
namespace {

constexpr uint64_t kDefaultDiskBytes = uint64_t{1} << 30;
constexpr uint64_t kDefaultMemoryBytes = 64 << 20;
// Roughly what an entry in memory costs beyond its bytes.
constexpr uint64_t kEntryOverhead = 256;

using BinaryPtr = std::shared_ptr<const Binary>;

class Cache {
 public:
  Cache() { configure({}); }

  void configure(const CacheSettings& settings) {
    std::filesystem::path directory =
        settings.directory ? std::filesystem::path(*settings.directory) : default_cache_directory();
    // So that it stays put when the process changes its own directory. Empty stays empty.
    std::error_code ignored;
    directory = std::filesystem::absolute(directory, ignored);
    // A final slash would make the directory its own parent.
    if (!directory.has_filename()) directory = directory.parent_path();

    const std::lock_guard lock(mutex_);
    disk_ = {std::move(directory),
             settings.disk_bytes != 0 ? settings.disk_bytes : kDefaultDiskBytes};
    max_bytes_ = settings.memory_bytes != 0 ? settings.memory_bytes : kDefaultMemoryBytes;
    shrink_to(max_bytes_);
  }

  DiskCache disk() {
    const std::lock_guard lock(mutex_);
    return disk_;
  }

  BinaryPtr find(const Digest& key) {
    const std::lock_guard lock(mutex_);
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    by_use_.splice(by_use_.end(), by_use_, found->second);
    return *found->second;
  }

  void add(const BinaryPtr& binary) {
    std::list<BinaryPtr> node{binary};
    const std::lock_guard lock(mutex_);
    if (cost(*binary) > max_bytes_ || !places_.emplace(binary->key, node.begin()).second) return;
    by_use_.splice(by_use_.end(), node);
    bytes_ += cost(*binary);
    shrink_to(max_bytes_);
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    shrink_to(0);
  }

 private:
  static uint64_t cost(const Binary& binary) { return binary.bytes.size() + kEntryOverhead; }

  void shrink_to(uint64_t bytes) {
    for (; bytes_ > bytes; by_use_.pop_front()) {
      bytes_ -= cost(*by_use_.front());
      places_.erase(by_use_.front()->key);
    }
  }

  std::mutex mutex_;
  DiskCache disk_{};
  uint64_t max_bytes_ = 0;
  uint64_t bytes_ = 0;
  // The least recently used comes first.
  std::list<BinaryPtr> by_use_;
  HashMap<Digest, std::list<BinaryPtr>::iterator> places_;
};

// Never destroyed: kernels may be made by static destructors.
Cache& cache() {
  static Cache& instance = *new Cache;
  return instance;
}

}  // namespace

CacheAnswer find_or_compile(const CacheRequest& request, absl::FunctionRef<std::string()> compile) {
  const Digest key = request.key();
  if (BinaryPtr binary = cache().find(key)) return {std::move(binary), RP_CACHE_HIT_MEMORY};

  // The name leaves the version out, so that a new compiler's entry replaces the old one's.
  const Digest name = digest_of({request.source, request.options, request.target});
  const Digest version = digest_of({request.version});
  const DiskCache disk = cache().disk();
  std::string bytes;
  rp_cache_result result = disk.read(name, version, bytes);
  if (result != RP_CACHE_HIT_DISK) {
    bytes = compile();
    if (!disk.write(name, version, bytes)) result = RP_CACHE_MISS_UNUSABLE;
  }
  auto binary = std::make_shared<const Binary>(Binary{key, request.target, std::move(bytes)});
  cache().add(binary);
  return {std::move(binary), result};
}

void configure_cache(const CacheSettings& settings) { cache().configure(settings); }

std::string cache_directory() { return cache().disk().directory; }

void clear_memory_cache() { cache().clear(); }

}  // namespace reprise
