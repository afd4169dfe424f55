#include "faults/heap.h"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

namespace rp::test::heap {
namespace {

std::atomic<int64_t> call_count;
std::atomic<int64_t> live_count;

template <class Allocate>
void* watch(Allocate allocate) {
  ++call_count;
  if (failures.next_fails()) {
    errno = ENOMEM;
    return nullptr;
  }
  void* const block = allocate();
  if (block != nullptr) ++live_count;
  return block;
}

void* forget(void* block) {
  if (block != nullptr) --live_count;
  return block;
}

}  // namespace

int64_t calls() { return call_count; }
int64_t live_blocks() { return live_count; }

}  // namespace rp::test::heap

using rp::test::heap::forget;
using rp::test::heap::watch;

#pragma GCC visibility push(default)
#ifdef REPRISE_SANITIZED

void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return watch([&] { return malloc(bytes); });
}
void* operator new(size_t bytes, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  const auto multiple = static_cast<size_t>(alignment);
  return watch([&] { return aligned_alloc(multiple, (bytes + multiple - 1) & -multiple); });
}
void* operator new(size_t bytes) {
  void* const block = operator new(bytes, std::nothrow);
  return block != nullptr ? block : throw std::bad_alloc();
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  void* const block = operator new(bytes, alignment, std::nothrow);
  return block != nullptr ? block : throw std::bad_alloc();
}
void operator delete(void* block) noexcept { free(forget(block)); }
void operator delete(void* block, size_t) noexcept { free(forget(block)); }
void operator delete(void* block, std::align_val_t) noexcept { free(forget(block)); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { free(forget(block)); }

#else

extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);
void __libc_free(void*);

void* malloc(size_t bytes) noexcept {
  return watch([&] { return __libc_malloc(bytes); });
}
void* calloc(size_t count, size_t bytes) noexcept {
  return watch([&] { return __libc_calloc(count, bytes); });
}
void* realloc(void* block, size_t bytes) noexcept {
  return watch([&] { return __libc_realloc(forget(block), bytes); });
}
void* memalign(size_t alignment, size_t bytes) noexcept {
  return watch([&] { return __libc_memalign(alignment, bytes); });
}
void* aligned_alloc(size_t alignment, size_t bytes) noexcept { return memalign(alignment, bytes); }
int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  *block = memalign(alignment, bytes);
  return *block != nullptr ? 0 : ENOMEM;
}
void free(void* block) noexcept { __libc_free(forget(block)); }
}

#endif
#pragma GCC visibility pop
