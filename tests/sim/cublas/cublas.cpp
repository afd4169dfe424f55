// A double of the part of cuBLASLt that multiplies real matrices in column order. See ../README.md.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstring>
#include <string>

#include <cublasLt.h>
#include <cuda.h>

#include "../control.h"
#include "cublas_kernels_ptx.h"
#include "kernels.h"

struct cublasLtContext {
  CUcontext context;
  CUmodule module;
};

namespace sim::cublas {
namespace {

// With a real driver this is missing, and so the double does not load.
[[gnu::used, gnu::retain]] const auto kNeedsSimulator = &rpsim_host_waits;

std::atomic<int64_t> products = 0;
std::atomic<int> withheld = 0;
enum { kWithholdsEpilogue = 1, kWithholdsAll = 2 };

struct Refusal {
  cublasStatus_t status;
};

// A broken precondition is printed as well.
void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "simulated cuBLASLt: %s\n", rule);
  throw Refusal{CUBLAS_STATUS_INVALID_VALUE};
}

void enqueued(CUresult result) {
  if (result != CUDA_SUCCESS) throw Refusal{CUBLAS_STATUS_EXECUTION_FAILED};
}

cublasStatus_t attempt(auto body) {
  try {
    body();
    return CUBLAS_STATUS_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.status;
  }
}

template <class T>
void assign(T& attribute, const void* value, size_t bytes) {
  require(value != nullptr && bytes == sizeof(T),
          "an attribute is given with the size of its type");
  std::memcpy(static_cast<void*>(&attribute), value, bytes);
}

struct Layout : cublasLtMatrixLayoutOpaque_t {
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t step;
  int32_t batches = 1;
  int64_t batch_step = 0;
};

struct Operation : cublasLtMatmulDescOpaque_t {
  cublasComputeType_t compute;
  cudaDataType scale;
  int32_t transposes[2] = {CUBLAS_OP_N, CUBLAS_OP_N};
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct Preference : cublasLtMatmulPreferenceOpaque_t {
  uint64_t workspace = 0;
  uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

// The depth is split where the result has few columns. Two slices that are added to zeros give the
// same bits in either order.
struct Algorithm {
  uint32_t slices;
  uint32_t partials;
  // It may use loads of this many bytes on A, B, C and D.
  uint32_t alignments[4];
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

struct Problem {
  Problem(cublasLtHandle_t handle, cublasLtMatmulDesc_t described,
          std::initializer_list<cublasLtMatrixLayout_t> given)
      : operation(*static_cast<Operation*>(described)) {
    CUcontext current = nullptr;
    cuCtxGetCurrent(&current);
    require(handle != nullptr && handle->context == current, "a handle is used on its own device");
    std::ranges::transform(given, layouts,
                           [](auto* layout) { return *static_cast<Layout*>(layout); });
    for (const Layout& layout : layouts) {
      require(layout.rows > 0 && layout.columns > 0, "a matrix is not empty");
      require(layout.step >= layout.rows, "a leading dimension is at least the number of rows");
      require(layout.batches > 0 && layout.batches == d().batches, "all have one batch count");
      require(layout.type == d().type, "this double takes one type for all matrices");
    }
    for (const int side : {0, 1}) {
      if (operation.transposes[side] != CUBLAS_OP_N)
        std::swap(layouts[side].rows, layouts[side].columns);
    }
    require(layouts[0].rows == d().rows && layouts[1].columns == d().columns &&
                layouts[0].columns == layouts[1].rows && layouts[2].rows == d().rows &&
                layouts[2].columns == d().columns,
            "the shapes make a product");
    const bool is_double = d().type == CUDA_R_64F;
    require(operation.compute == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
                (operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32 && d().type == CUDA_R_32F),
            "the compute type suits the matrices");
    require(operation.scale == (is_double ? CUDA_R_64F : CUDA_R_32F),
            "the scale type suits the compute type");
    require(operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
                (operation.epilogue == CUBLASLT_EPILOGUE_BIAS && operation.bias != nullptr),
            "this double's only epilogue is a bias, which has a pointer");
  }

  const Layout& d() const { return layouts[3]; }
  int64_t depth() const { return layouts[0].columns; }
  int64_t elements() const { return d().rows * d().columns * d().batches; }
  size_t workspace_for(const Algorithm& algorithm) const {
    return elements() * algorithm.partials * (d().type == CUDA_R_64F ? 8 : 4);
  }

  Algorithm choose(const Preference& preference) const {
    const bool has_bias = operation.epilogue == CUBLASLT_EPILOGUE_BIAS;
    if (elements() > INT32_MAX || (withheld & kWithholdsAll) != 0 ||
        (has_bias && (withheld & kWithholdsEpilogue) != 0)) {
      throw Refusal{CUBLAS_STATUS_NOT_SUPPORTED};
    }
    Algorithm algorithm = d().columns <= 8 ? Algorithm{4, 4} : Algorithm{2, 1};
    if (d().columns > 24 || depth() < 32 || workspace_for(algorithm) > preference.workspace ||
        (preference.schemes & CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) == 0) {
      algorithm = {1, 0};
    }
    std::ranges::copy(preference.alignments, algorithm.alignments);
    return algorithm;
  }

  Strided operand(int index, const void* data, const Algorithm& algorithm) const {
    require(data != nullptr, "a matrix has an address");
    require(reinterpret_cast<uintptr_t>(data) % algorithm.alignments[index] == 0,
            "a matrix is aligned as the preference said");
    const Layout& layout = layouts[index];
    Strided strided{data, 1, layout.step, layout.batch_step};
    if (index < 2 && operation.transposes[index] != CUBLAS_OP_N)
      std::swap(strided.row, strided.column);
    return strided;
  }

  double scale(const void* value) const {
    require(value != nullptr, "alpha and beta are on the host");
    return operation.scale == CUDA_R_64F ? *static_cast<const double*>(value)
                                         : *static_cast<const float*>(value);
  }

  void launch(CUmodule module, const std::string& step, uint32_t slices, Task task,
              CUstream stream) const {
    const char* const type = d().type == CUDA_R_16F    ? "_f16"
                             : d().type == CUDA_R_16BF ? "_bf16"
                             : d().type == CUDA_R_32F  ? "_f32"
                                                       : "_f64";
    constexpr unsigned kThreads = 64;
    CUfunction function = nullptr;
    enqueued(cuModuleGetFunction(&function, module, (step + type).c_str()));
    void* parameters[] = {&task};
    enqueued(cuLaunchKernel(function, (elements() - 1) / kThreads + 1, slices, 1, kThreads, 1, 1, 0,
                            stream, parameters, nullptr));
  }

  const Operation& operation;
  // A and B have the shapes that their transpositions give.
  Layout layouts[4];
};

}  // namespace
}  // namespace sim::cublas

using namespace sim::cublas;

// How many products were enqueued.
extern "C" int64_t rpsim_cublas_products() { return products; }
// With 1 it has no algorithm for an epilogue, with 2 none at all, and with 0 all again.
extern "C" void rpsim_cublas_withhold(int what) { withheld = what; }

const char* cublasLtGetStatusName(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "CUBLAS_STATUS_EXECUTION_FAILED";
    default: return "another status";
  }
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  cublasLtContext made{};
  if (cuCtxGetCurrent(&made.context) != CUDA_SUCCESS || made.context == nullptr)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  if (cuModuleLoadDataEx(&made.module, cublas_kernels_ptx, 0, nullptr, nullptr) != CUDA_SUCCESS)
    return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = new cublasLtContext(made);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
  *layout = new Layout{{}, type, static_cast<int64_t>(rows), static_cast<int64_t>(cols), ld};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
  *operation = new Operation{{}, compute, scale};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  *preference = new Preference{};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return attempt([&] { delete static_cast<Layout*>(layout); });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return attempt([&] { delete static_cast<Operation*>(operation); });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return attempt([&] { delete static_cast<Preference*>(preference); });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t given,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* value, size_t bytes) {
  return attempt([&] {
    auto& layout = *static_cast<Layout*>(given);
    switch (attribute) {
      case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return assign(layout.batches, value, bytes);
      case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
        return assign(layout.batch_step, value, bytes);
      default: require(false, "this double lacks that attribute of a layout");
    }
  });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t given,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  return attempt([&] {
    auto& operation = *static_cast<Operation*>(given);
    switch (attribute) {
      case CUBLASLT_MATMUL_DESC_TRANSA: return assign(operation.transposes[0], value, bytes);
      case CUBLASLT_MATMUL_DESC_TRANSB: return assign(operation.transposes[1], value, bytes);
      case CUBLASLT_MATMUL_DESC_EPILOGUE: return assign(operation.epilogue, value, bytes);
      case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return assign(operation.bias, value, bytes);
      default: require(false, "this double lacks that attribute of an operation");
    }
  });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t given,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  return attempt([&] {
    auto& preference = *static_cast<Preference*>(given);
    if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
      return assign(preference.workspace, value, bytes);
    if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
      return assign(preference.schemes, value, bytes);
    const int matrix = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
    require(matrix >= 0 && matrix < 4, "this double lacks that attribute of a preference");
    assign(preference.alignments[matrix], value, bytes);
    require(std::has_single_bit(preference.alignments[matrix]), "an alignment is a power of two");
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int requested,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  return attempt([&] {
    require(requested > 0, "at least one algorithm is requested");
    *found = 0;
    const Problem problem(handle, operation, {a, b, c, d});
    const Algorithm algorithm = problem.choose(*static_cast<Preference*>(preference));
    results[0] = {.workspaceSize = problem.workspace_for(algorithm),
                  .state = CUBLAS_STATUS_SUCCESS};
    std::memcpy(&results[0].algo, &algorithm, sizeof(algorithm));
    *found = 1;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* chosen,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  return attempt([&] {
    const Problem problem(handle, operation, {a_layout, b_layout, c_layout, d_layout});
    Algorithm algorithm = problem.choose({});
    if (chosen != nullptr) std::memcpy(&algorithm, chosen, sizeof(algorithm));
    const size_t needed = problem.workspace_for(algorithm);
    require(workspace_bytes >= needed, "the workspace is as large as the algorithm needs");
    require(reinterpret_cast<uintptr_t>(workspace) % 256 == 0,
            "the workspace is aligned to 256 bytes");
    require(c != d || c_layout == d_layout, "in place, C and D have one layout");
    const auto narrow = [](int64_t number) { return static_cast<uint32_t>(number); };
    const bool has_bias = problem.operation.epilogue == CUBLASLT_EPILOGUE_BIAS;
    const Task task{problem.operand(0, a, algorithm),
                    problem.operand(1, b, algorithm),
                    problem.operand(2, c, algorithm),
                    problem.operand(3, d, algorithm),
                    has_bias ? problem.operation.bias : nullptr,
                    workspace,
                    problem.scale(alpha),
                    problem.scale(beta),
                    narrow(problem.d().rows),
                    narrow(problem.d().columns),
                    narrow(problem.depth()),
                    narrow(problem.d().batches),
                    algorithm.partials,
                    problem.operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? ~0x1fffU : ~0U};
    ++products;
    if (algorithm.slices == 1) return problem.launch(handle->module, "whole", 1, task, stream);
    const bool accumulates = algorithm.partials == 1;
    if (accumulates)
      enqueued(cuMemsetD8Async(reinterpret_cast<CUdeviceptr>(workspace), 0, needed, stream));
    problem.launch(handle->module, accumulates ? "accumulate" : "split", algorithm.slices, task,
                   stream);
    problem.launch(handle->module, "finish", 1, task, stream);
  });
}
