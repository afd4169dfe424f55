#include "backends/cuda/mover.h"

#include "backends/cuda/memory_log.h"
#include "backends/cuda/schedule.h"
#include "backends/cuda/stream_memory.h"

namespace reprise::cuda {
namespace {

class OwnStream final : public Allocator {
 public:
  explicit OwnStream(const PrimaryContext& context)
      : native(std::make_shared<NativeStream>(context, nullptr)),
        context_(context),
        memory_(*native) {}

  std::byte* allocate(int64_t bytes) override { return StreamMemory::allocate(bytes); }
  void deallocate(std::byte* memory, int64_t) noexcept override {
    if (const Scope scope(context_, std::nothrow); scope) memory_.free(memory);
  }

  const std::shared_ptr<const NativeStream> native;

 private:
  const PrimaryContext& context_;
  StreamMemory memory_;
};

}  // namespace

struct Mover::Resources {
  Resources(Device& device, Gpu& gpu)
      : stream(std::make_shared<OwnStream>(gpu.context())),
        pool(Pool::open(device, stream, {gpu.memory_bytes() / 32, gpu.memory_bytes() / 4})),
        no_steps(device, gpu, std::make_shared<const Program>(), {}) {}

  const std::shared_ptr<OwnStream> stream;
  const Pool::Owner pool;
  // What a copy is a run of.
  const Schedule no_steps;
};

Mover::Mover(Device& device, Gpu& gpu) : device_(device), gpu_(gpu) {}
Mover::~Mover() = default;

BufferRef Mover::duplicate(Buffer& buffer, int64_t offset, int64_t width) {
  const Scope scope(gpu_.context());
  const std::lock_guard lock(mutex_);
  if (resources_ == nullptr) resources_ = std::make_unique<Resources>(device_, gpu_);
  BufferRef copy = resources_->pool->create(buffer.type(), width);
  if (width == 0) return copy;

  const std::shared_ptr<const NativeStream>& stream = resources_->stream->native;
  const std::shared_ptr<Completion> run =
      gpu_.completions().make({stream, std::nullopt, &resources_->no_steps});
  try {
    RP_CUDA(cuMemcpyDtoDAsync, device_address(copy->data()),
            device_address(buffer.data() + offset * size_of(buffer.type())), copy->bytes(),
            stream->get());
    RP_CUDA(cuEventRecord, run->event(), stream->get());
    MemoryLog::add({copy.get(), Effect::kMake}, run);
    copies_.push_back({run, BufferRef::share(buffer)});
  } catch (...) {
    drain(stream->get());
    throw;
  }
  has_copies_ = true;
  return copy;
}

void Mover::await_copy(Buffer& buffer) {
  const Pool* const pool = buffer.memory_pool();
  std::shared_ptr<Completion> latest;
  if (const std::lock_guard lock(mutex_); !copies_.empty() && pool == resources_->pool.get()) {
    latest = copies_.back().completion;
  }
  if (latest == nullptr) return;
  const Scope scope(gpu_.context());
  latest->wait();
}

void Mover::retire_copies(bool waits) noexcept {
  const Scope scope(gpu_.context(), std::nothrow);
  if (!scope) return;
  try {
    while (true) {
      // Neither the wait nor the release, which may wait too, happens under the lock.
      std::shared_ptr<Completion> oldest;
      if (const std::lock_guard lock(mutex_); !copies_.empty()) oldest = copies_.front().completion;
      if (oldest == nullptr) return;
      if (waits) oldest->wait();
      if (!oldest->poll()) return;
      BufferRef source;
      const std::lock_guard lock(mutex_);
      if (copies_.empty() || copies_.front().completion != oldest) continue;
      source = std::move(copies_.front().source);
      copies_.pop_front();
      has_copies_ = !copies_.empty();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A later call tries again, and whoever uses a copy meets the device's error.
  }
}

}  // namespace reprise::cuda
