#include "backends/cuda/cublas.h"

#include <cstdlib>
#include <map>

#include <cublasLt.h>

#include "backends/cuda/libraries.h"

#define RP_CUBLAS(name, ...) check_cublas(cublas_lt().name(__VA_ARGS__), #name)

namespace reprise::cuda {
namespace {

std::string cublas_file() {
  const char* const chosen = secure_getenv("REPRISE_CUBLASLT");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  return toolkit_library(absl::StrCat("libcublasLt.so.", CUBLAS_VER_MAJOR));
}

struct CublasLt {
  SharedLibrary library{
      cublas_file().c_str(), "cuBLASLt",
      ". Install the CUDA toolkit or NVIDIA's package (pip install 'nvidia-cublas==13.*'), or put "
      "the library's path in REPRISE_CUBLASLT"};
  RP_IMPORT(cublasLtCreate)
  RP_IMPORT(cublasLtGetStatusName)
  RP_IMPORT(cublasLtMatmul)
  RP_IMPORT(cublasLtMatmulAlgoGetHeuristic)
  RP_IMPORT(cublasLtMatmulDescCreate)
  RP_IMPORT(cublasLtMatmulDescDestroy)
  RP_IMPORT(cublasLtMatmulDescSetAttribute)
  RP_IMPORT(cublasLtMatmulPreferenceCreate)
  RP_IMPORT(cublasLtMatmulPreferenceDestroy)
  RP_IMPORT(cublasLtMatmulPreferenceSetAttribute)
  RP_IMPORT(cublasLtMatrixLayoutCreate)
  RP_IMPORT(cublasLtMatrixLayoutDestroy)
  RP_IMPORT(cublasLtMatrixLayoutSetAttribute)
};

const CublasLt& cublas_lt() {
  static const CublasLt instance;
  return instance;
}

void check_cublas(cublasStatus_t status, const char* function) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? RP_ERROR_OUT_OF_MEMORY : RP_ERROR_DEVICE, function,
       " failed: ", cublas_lt().cublasLtGetStatusName(status));
}

bool lacks_algorithm(cublasStatus_t status) {
  return status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH;
}

// The library makes them, since newer versions need more room than the header gives.
template <class Opaque, auto kDestroy, auto kSet>
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
  ~Descriptor() {
    if (handle != nullptr) (cublas_lt().*kDestroy)(handle);
  }

  // The header gives each attribute's type.
  template <class Value>
  void set(auto attribute, std::type_identity_t<Value> value) {
    check_cublas(
        (cublas_lt().*kSet)(handle, attribute, static_cast<const void*>(&value), sizeof(value)),
        "setting an attribute of cuBLASLt");
  }

  Opaque* handle = nullptr;
};

using LtOperation = Descriptor<cublasLtMatmulDescOpaque_t, &CublasLt::cublasLtMatmulDescDestroy,
                               &CublasLt::cublasLtMatmulDescSetAttribute>;
using LtLayout = Descriptor<cublasLtMatrixLayoutOpaque_t, &CublasLt::cublasLtMatrixLayoutDestroy,
                            &CublasLt::cublasLtMatrixLayoutSetAttribute>;
using LtPreference =
    Descriptor<cublasLtMatmulPreferenceOpaque_t, &CublasLt::cublasLtMatmulPreferenceDestroy,
               &CublasLt::cublasLtMatmulPreferenceSetAttribute>;

cudaDataType_t data_type_of(Type type) {
  switch (type) {
    case Type::kF16: return CUDA_R_16F;
    case Type::kBF16: return CUDA_R_16BF;
    case Type::kF32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

cublasComputeType_t compute_type_of(const CublasCall& call) {
  if (call.type == Type::kF64) return CUBLAS_COMPUTE_64F;
  return call.tf32 && call.type == Type::kF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// No kernel needs more than 16 bytes, and to tell of more would let addresses change the bits.
uint32_t operand_alignment(const CublasCall& call, int arg) {
  const uint64_t bits = device_address(call.matrices[arg].data) |
                        static_cast<uint64_t>(call.batch.strides[arg] * size_of(call.type)) | 16;
  return static_cast<uint32_t>(bits & -bits);
}

// Its matrices are in column order, so it sees each one transposed. Returns what undoes an order
// that is transposed as well.
cublasOperation_t describe_matrix(const CublasCall& call, int arg, LtLayout& layout) {
  const matmul::Matrix& matrix = call.matrices[arg];
  const matmul::Order order = matrix.order().value();
  const matmul::Matrix stored = order.is_transposed ? matrix : matrix.transposed();
  RP_CUBLAS(cublasLtMatrixLayoutCreate, &layout.handle, data_type_of(call.type), stored.rows.extent,
            stored.columns.extent, order.step);
  if (call.batch.extent > 1) {
    layout.set<int32_t>(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                        static_cast<int32_t>(call.batch.extent));
    layout.set<int64_t>(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, call.batch.strides[arg]);
  }
  return order.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

// Its size does not depend on the address, as the choice of algorithm follows it.
std::span<std::byte> workspace_of(const rp_call_frame& frame) {
  constexpr int64_t kAlignment = 256;
  if (frame.scratch_bytes <= kAlignment) return {};
  const uint64_t padding = -device_address(frame.scratch) % kAlignment;
  return {static_cast<std::byte*>(frame.scratch) + padding,
          static_cast<size_t>(frame.scratch_bytes - kAlignment)};
}

}  // namespace

FoundLibrary find_cublas() {
  return {file_that_holds(reinterpret_cast<void*>(cublas_lt().cublasLtCreate))};
}

Cublas::Cublas(const Gpu& gpu) {
  static std::mutex mutex;
  static auto& handles = *new std::map<int, cublasLtHandle_t>;
  const std::lock_guard lock(mutex);
  if (!handles.contains(gpu.ordinal())) {
    RP_CUBLAS(cublasLtCreate, &handle_);
    handles[gpu.ordinal()] = handle_;
  }
  handle_ = handles[gpu.ordinal()];
}

// It computes the transpose of the result, so its A is `b` and its B is `a`.
bool Cublas::multiply(const CublasCall& call, const rp_call_frame& frame) const {
  using namespace matmul;
  const bool is_double = call.type == Type::kF64;
  LtOperation operation;
  LtLayout first;
  LtLayout second;
  LtLayout result;
  RP_CUBLAS(cublasLtMatmulDescCreate, &operation.handle, compute_type_of(call),
            is_double ? CUDA_R_64F : CUDA_R_32F);
  operation.set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, describe_matrix(call, kB, first));
  operation.set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, describe_matrix(call, kA, second));
  describe_matrix(call, kOut, result);
  uint32_t result_alignment = operand_alignment(call, kOut);
  if (call.bias == CublasCall::Bias::kEpilogue) {
    operation.set<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    operation.set<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.matrices[kBias].data);
    result_alignment = std::min(result_alignment, operand_alignment(call, kBias));
  }

  const std::span<std::byte> workspace = workspace_of(frame);
  LtPreference preference;
  RP_CUBLAS(cublasLtMatmulPreferenceCreate, &preference.handle);
  preference.set<uint64_t>(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace.size());
  // The other schemes round partial sums to the result's type.
  preference.set<uint32_t>(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                           CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  preference.set<uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, operand_alignment(call, kB));
  preference.set<uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, operand_alignment(call, kA));
  preference.set<uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, result_alignment);
  preference.set<uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, result_alignment);

  // The library caches its choices.
  cublasLtMatmulHeuristicResult_t chosen{};
  int found = 0;
  const cublasStatus_t status = cublas_lt().cublasLtMatmulAlgoGetHeuristic(
      handle_, operation.handle, first.handle, second.handle, result.handle, result.handle,
      preference.handle, 1, &chosen, &found);
  if (lacks_algorithm(status)) return false;
  check_cublas(status, "cublasLtMatmulAlgoGetHeuristic");
  if (found == 0 || chosen.state != CUBLAS_STATUS_SUCCESS) return false;

  static constexpr float kFloats[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  const auto factor = [&](bool is_one) {
    return is_double ? static_cast<const void*>(&kDoubles[is_one]) : &kFloats[is_one];
  };
  std::byte* const out = call.matrices[kOut].data;
  const cublasStatus_t outcome = cublas_lt().cublasLtMatmul(
      handle_, operation.handle, factor(true), call.matrices[kB].data, first.handle,
      call.matrices[kA].data, second.handle, factor(call.bias == CublasCall::Bias::kInResult), out,
      result.handle, out, result.handle, &chosen.algo, workspace.data(), workspace.size(),
      static_cast<CUstream>(frame.native_stream));
  if (lacks_algorithm(outcome)) return false;
  check_cublas(outcome, "cublasLtMatmul");
  return true;
}

}  // namespace reprise::cuda
