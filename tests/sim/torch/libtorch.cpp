// A double of what "reprise.aten" uses of PyTorch, for one thread. Every operator clones a vector
// of floats by way of a temporary. Its allocator caches blocks by stream and by pool, as PyTorch's
// does.
#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <list>
#include <map>
#include <utility>

namespace {

using PoolId = std::pair<unsigned long long, unsigned long long>;

struct Block {
  CUdeviceptr address;
  int64_t bytes;
  CUstream stream;
  PoolId pool;
  bool is_used;
};

struct Tensor {
  CUdeviceptr address;
  int64_t extent;
  int64_t stride = 1;
  Block* block = nullptr;
};

std::list<Block> blocks;
std::map<PoolId, int> pool_users;
std::map<PoolId, std::function<bool(CUstream)>> routes;
CUstream current_stream = nullptr;

void require(bool holds) {
  if (!holds) std::abort();
}

Block& allocate(int64_t bytes) {
  PoolId pool;
  for (const auto& [id, takes] : routes) {
    if (takes(current_stream)) pool = id;
  }
  for (Block& block : blocks) {
    if (block.is_used || block.bytes < bytes || block.stream != current_stream) continue;
    if (block.pool != pool) continue;
    block.is_used = true;
    return block;
  }
  CUdeviceptr address = 0;
  require(cuMemAlloc(&address, bytes) == CUDA_SUCCESS);
  return blocks.emplace_back(address, bytes, current_stream, pool, true);
}

Tensor* clone(const Tensor& source) {
  Block& block = allocate(4 * source.extent);
  require(cuMemcpyDtoDAsync(block.address, source.address, 4 * source.extent, current_stream) ==
          CUDA_SUCCESS);
  return new Tensor{block.address, source.extent, 1, &block};
}

int32_t give(auto* place, auto value) {
  *place = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): these are PyTorch's.
namespace torch::cuda::CUDAPluggableAllocator {

struct CUDAPluggableAllocator {
  virtual ~CUDAPluggableAllocator();
  virtual void beginAllocateToPool(int8_t device, PoolId id, std::function<bool(CUstream)> takes);
  virtual void endAllocateToPool(int8_t device, PoolId id);
  virtual void releasePool(int8_t device, PoolId id);
};

CUDAPluggableAllocator::~CUDAPluggableAllocator() = default;

void CUDAPluggableAllocator::beginAllocateToPool(int8_t, PoolId id,
                                                 std::function<bool(CUstream)> takes) {
  require(!pool_users.contains(id) || pool_users[id] > 0);
  ++pool_users[id];
  require(routes.emplace(id, std::move(takes)).second);
}

void CUDAPluggableAllocator::endAllocateToPool(int8_t, PoolId id) {
  require(routes.erase(id) == 1);
}

void CUDAPluggableAllocator::releasePool(int8_t, PoolId id) { require(--pool_users[id] >= 0); }

}  // namespace torch::cuda::CUDAPluggableAllocator

namespace c10::cuda::CUDACachingAllocator {
std::atomic<void*> allocator = new torch::cuda::CUDAPluggableAllocator::CUDAPluggableAllocator;
}

namespace at::cuda {
PoolId graph_pool_handle() {
  static unsigned long long count = 0;
  return {0, ++count};
}
}  // namespace at::cuda
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

extern "C" {

// As torch.cuda.empty_cache. Returns how many blocks are left.
int rpsim_torch_empty_cache() {
  require(cuCtxSynchronize() == CUDA_SUCCESS);
  blocks.remove_if([](const Block& block) {
    const bool is_free = !block.is_used && pool_users[block.pool] == 0;
    return is_free && cuMemFree(block.address) == CUDA_SUCCESS;
  });
  return static_cast<int>(blocks.size());
}

int32_t aoti_torch_delete_tensor_object(Tensor* tensor) {
  if (tensor->block != nullptr) tensor->block->is_used = false;
  delete tensor;
  return 0;
}

int32_t torch_call_dispatcher(const char*, const char*, Tensor** stack, uint64_t) {
  Tensor* const temporary = clone(**stack);
  aoti_torch_delete_tensor_object(std::exchange(*stack, clone(*temporary)));
  return aoti_torch_delete_tensor_object(temporary);
}

int32_t aoti_torch_create_tensor_from_blob(CUdeviceptr data, int64_t, const int64_t* extents,
                                           const int64_t*, int64_t, int32_t, int32_t, int32_t,
                                           Tensor** made) {
  return give(made, new Tensor{data, *extents});
}

int32_t aoti_torch_empty_strided(int64_t, const int64_t* extents, const int64_t*, int32_t, int32_t,
                                 int32_t, Tensor** made) {
  require(*extents == 0);
  return give(made, new Tensor{});
}

int32_t aoti_torch_get_data_ptr(Tensor* of, CUdeviceptr* data) { return give(data, of->address); }
int32_t aoti_torch_get_dim(Tensor*, int64_t* rank) { return give(rank, 1); }
int32_t aoti_torch_get_sizes(Tensor* of, int64_t** sizes) { return give(sizes, &of->extent); }
int32_t aoti_torch_get_strides(Tensor* of, int64_t** strides) { return give(strides, &of->stride); }
int32_t aoti_torch_dtype_float32() { return 6; }
int32_t aoti_torch_get_dtype(Tensor*, int32_t* dtype) { return give(dtype, 6); }
int32_t aoti_torch_device_type_cuda() { return 1; }
int32_t aoti_torch_get_device_type(Tensor*, int32_t* type) { return give(type, 1); }

int32_t aoti_torch_get_current_cuda_stream(int32_t, CUstream* stream) {
  return give(stream, current_stream);
}

int32_t aoti_torch_create_cuda_stream_guard(CUstream stream, int32_t, CUstream** guard) {
  return give(guard, new CUstream(std::exchange(current_stream, stream)));
}

int32_t aoti_torch_delete_cuda_stream_guard(CUstream* guard) {
  current_stream = *guard;
  delete guard;
  return 0;
}

// It lacks these types, and these functions fail.
#define RP_ABSENT(name) \
  int32_t name() { return -1; }
RP_ABSENT(aoti_torch_dtype_bool)
RP_ABSENT(aoti_torch_dtype_int8)
RP_ABSENT(aoti_torch_dtype_uint8)
RP_ABSENT(aoti_torch_dtype_int16)
RP_ABSENT(aoti_torch_dtype_uint16)
RP_ABSENT(aoti_torch_dtype_int32)
RP_ABSENT(aoti_torch_dtype_uint32)
RP_ABSENT(aoti_torch_dtype_int64)
RP_ABSENT(aoti_torch_dtype_uint64)
RP_ABSENT(aoti_torch_dtype_float16)
RP_ABSENT(aoti_torch_dtype_float64)
RP_ABSENT(aoti_torch_dtype_bfloat16)
RP_ABSENT(torch_new_list_reserve_size)
RP_ABSENT(torch_list_push_back)
RP_ABSENT(torch_list_size)
RP_ABSENT(torch_list_get_item)
RP_ABSENT(torch_delete_list)
RP_ABSENT(torch_new_string_handle)

}  // extern "C"
