#include "backends/code_cache.h"

#include <atomic>
#include <mutex>

#include <absl/container/flat_hash_map.h>

#include "backends/kernel_source.h"

namespace reprise {
namespace {

// The device, the pipeline, and the reduction it feeds.
using LoadKey = std::tuple<const Device*, Digest, int>;

// Lives as long as its code is in use or being made.
struct Entry : LoadedCode {
  explicit Entry(LoadKey key) : key(std::move(key)) {}
  ~Entry();

  const LoadKey key;
  std::mutex loading;
};

struct Registry {
  std::mutex mutex;
  absl::flat_hash_map<LoadKey, std::weak_ptr<Entry>> entries;
  std::atomic<uint64_t> compiles{0};
  std::atomic<uint64_t> loaded{0};
};

// Never destroyed: kernels may be released by static destructors.
Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

Entry::~Entry() {
  if (code != nullptr) --registry().loaded;
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().entries.find(key);
  if (found != registry().entries.end() && found->second.expired()) registry().entries.erase(found);
}

std::shared_ptr<Entry> entry_for(const LoadKey& key) {
  const std::lock_guard lock(registry().mutex);
  std::weak_ptr<Entry>& known = registry().entries[key];
  std::shared_ptr<Entry> entry = known.lock();
  if (entry == nullptr) known = entry = std::make_shared<Entry>(key);
  return entry;
}

}  // namespace

std::shared_ptr<const Kernel> create_kernel(Compiler& compiler, KernelSource source) {
  ++registry().compiles;
  Signature signature = compiler.describe(signature_source(source));
  return std::make_shared<const Kernel>(std::move(source), std::move(signature));
}

std::shared_ptr<const Binary> binary_for(Compiler& compiler, const Pipeline& pipeline,
                                         const Step& step, const StoredBinaries& stored) {
  const std::string source = compiler.generate(pipeline, step);
  const Digest key = digest_of(
      {source, pipeline.fast_math() ? "fast" : "", compiler.target(), compiler.version()});
  if (const auto found = stored.find(key); found != stored.end()) return found->second;
  ++registry().compiles;
  return std::make_shared<const Binary>(
      Binary{key, compiler.target(), compiler.compile(source, pipeline.fast_math())});
}

std::shared_ptr<const LoadedCode> load_code(Device& device, const Pipeline& pipeline,
                                            const Step& step, const StoredBinaries& stored) {
  const auto* reduce = std::get_if<Reduce>(&step.op);
  const std::shared_ptr<Entry> entry = entry_for(
      {&device, pipeline.digest(), reduce != nullptr ? static_cast<int>(reduce->reducer) : -1});
  {
    const std::lock_guard lock(entry->loading);
    if (entry->code == nullptr) {
      entry->binary = binary_for(device.compiler(), pipeline, step, stored);
      entry->code = device.load(entry->binary->bytes);
      ++registry().loaded;
    }
  }
  if (pipeline.stages.size() == 1 && reduce == nullptr) pipeline.stages[0].kernel->keep(entry);
  return entry;
}

void clear_code_cache() {}

CodeStats code_stats() { return {registry().compiles, registry().loaded}; }

}  // namespace reprise
