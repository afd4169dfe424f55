#include "backends/cuda/torch_pool.h"

#include <link.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <span>

namespace reprise::cuda {
namespace {

// PyTorch has no C interface to pools, only virtual functions of c10's CUDAAllocator, whose places
// differ between releases. It exports a class that overrides them, and that class's table shows
// them.
class TorchAllocator {
 public:
  static const TorchAllocator& get() {
    static const TorchAllocator instance;
    return instance;
  }

  // It is destroyed at exit before PyTorch's allocator is.
  ~TorchAllocator() { is_gone = true; }
  static inline std::atomic<bool> is_gone = false;

  TorchPool::Id new_id() const { return new_id_(); }

  // Makes the pool if need be, and counts one more user.
  void begin(int8_t device, TorchPool::Id id, CUstream stream) const {
    call<std::function<bool(CUstream)>>(begin_, device, id,
                                        [stream](CUstream each) { return each == stream; });
  }
  void end(int8_t device, TorchPool::Id id) const { call(end_, device, id); }
  void release(int8_t device, TorchPool::Id id) const { call(release_, device, id); }

 private:
  static constexpr const char* kClass =
      "N5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator";
  // An object points past the offset and the type that its table starts with.
  static constexpr size_t kTableHeader = 2;

  static size_t place_of(const char* function) {
    const auto find = [](const std::string& name) {
      return libtorch_cuda().find<void**>(name.c_str());
    };
    void** const table = find(absl::StrCat("_ZTV", kClass, "E"));
    Dl_info info;
    void* symbol = nullptr;
    dladdr1(static_cast<void*>(table), &info, &symbol, RTLD_DL_SYMENT);
    const size_t bytes = symbol != nullptr ? static_cast<ElfW(Sym)*>(symbol)->st_size : 0;
    const std::span entries(table, bytes / sizeof(void*));
    void* const wanted = static_cast<void*>(find(absl::StrCat("_Z", kClass, function)));
    if (std::ranges::count(entries, wanted) != 1) {
      fail(RP_ERROR_UNAVAILABLE, "this release of PyTorch has an unknown CUDA allocator");
    }
    return std::ranges::find(entries, wanted) - entries.begin() - kTableHeader;
  }

  template <class... More>
  void call(size_t place, int8_t device, TorchPool::Id id,
            std::type_identity_t<More>... more) const {
    using Method = void (*)(void*, int8_t, TorchPool::Id, More...);
    void* const object = current_->load();
    (*static_cast<Method**>(object))[place](object, device, id, std::move(more)...);
  }

  const std::atomic<void*>* const current_ =
      libtorch_cuda().find<std::atomic<void*>*>("_ZN3c104cuda20CUDACachingAllocator9allocatorE");
  TorchPool::Id (*const new_id_)() =
      libtorch_cuda().find<TorchPool::Id (*)()>("_ZN2at4cuda17graph_pool_handleEv");
  const size_t begin_ =
      place_of("19beginAllocateToPoolEaSt4pairIyyESt8functionIFbP11CUstream_stEE");
  const size_t end_ = place_of("17endAllocateToPoolEaSt4pairIyyE");
  const size_t release_ = place_of("11releasePoolEaSt4pairIyyE");
};

}  // namespace

const SharedLibrary& libtorch_cuda() {
  static const SharedLibrary library("libtorch_cuda.so", "libtorch_cuda",
                                     "; add PyTorch's torch/lib folder to LD_LIBRARY_PATH");
  return library;
}

std::shared_ptr<TorchPool> TorchPool::of(int device, CUstream stream) {
  static std::mutex mutex;
  static auto& pools = *new std::map<CUstream, std::weak_ptr<TorchPool>>;
  const std::lock_guard lock(mutex);
  std::erase_if(pools, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<TorchPool> pool = pools[stream].lock();
  if (pool == nullptr || pool->device_ != device) {
    pools[stream] = pool = std::make_shared<TorchPool>(device, stream);
  }
  return pool;
}

TorchPool::TorchPool(int device, CUstream stream)
    : device_(static_cast<int8_t>(device)), stream_(stream), id_(TorchAllocator::get().new_id()) {}

// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
TorchPool::~TorchPool() {
  if (exists_ && !TorchAllocator::is_gone) TorchAllocator::get().release(device_, id_);
}

TorchPool::Use::Use(TorchPool& pool) : pool_(pool) {
  TorchAllocator::get().begin(pool.device_, pool.id_, pool.stream_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the allocator was found before the pool was made.
TorchPool::Use::~Use() {
  const TorchAllocator& allocator = TorchAllocator::get();
  allocator.end(pool_.device_, pool_.id_);
  if (std::exchange(pool_.exists_, true)) allocator.release(pool_.device_, pool_.id_);
}

}  // namespace reprise::cuda
