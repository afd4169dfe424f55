#include "backends/cuda/cuda_source.h"

#include <algorithm>
#include <cstdlib>

#include "backends/cuda/libraries.h"
#include "backends/cuda/nvrtc.h"
#include "backends/cuda/statements.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): it joins literals.
#define RP_FROM_LIBCUDACXX(name) \
  "#include <cuda/std/" name ">\nnamespace std { using namespace ::cuda::std; }\n"

namespace reprise::cuda {
namespace {

// What code gets from the headers that nvcc includes by itself.
constexpr const char* kImplicitHeader = R"(
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffff
)";

constexpr const char* kFloatHeader = R"(
#define FLT_EPSILON 0x1p-23f
#define FLT_MANT_DIG 24
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define DBL_EPSILON 0x1p-52
#define DBL_MANT_DIG 53
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
)";

// The libcu++ of CUDA 13.0 has it under another name.
constexpr const char* kAlgorithmHeader = R"(
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#else
#include <cuda/std/__algorithm_>
#endif
namespace std { using namespace ::cuda::std; }
)";

// CUB's own takes in its host code too, which NVRTC refuses.
constexpr const char* kCubHeader = R"(
#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_shuffle.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cub/warp/warp_store.cuh>
)";

constexpr EmbeddedFile kStandardHeaders[] = {
    {"rp_implicit.h", kImplicitHeader},
    // NVRTC has what these declare built in.
    {"assert.h", ""},
    {"cassert", ""},
    {"cstdio", "namespace std { using ::printf; }\n"},
    {"cstdlib", ""},
    {"cstring", "namespace std { using ::memcpy; using ::memset; }\n"},
    {"cuda.h", "#include <stdint.h>\n"},
    {"cuda_runtime.h", ""},
    {"cuda_runtime_api.h", ""},
    {"device_launch_parameters.h", ""},
    {"math.h", ""},
    {"stddef.h", ""},
    {"stdio.h", ""},
    {"stdlib.h", ""},
    {"string.h", ""},

    {"cub/cub.cuh", kCubHeader},
    {"algorithm", kAlgorithmHeader},
    {"array", RP_FROM_LIBCUDACXX("array")},
    {"cfloat", kFloatHeader},
    {"climits", RP_FROM_LIBCUDACXX("climits")},
    {"cmath", RP_FROM_LIBCUDACXX("cmath")},
    {"cstddef", RP_FROM_LIBCUDACXX("cstddef")},
    {"cstdint", RP_FROM_LIBCUDACXX("cstdint")},
    {"float.h", kFloatHeader},
    {"limits", RP_FROM_LIBCUDACXX("limits")},
    {"limits.h", RP_FROM_LIBCUDACXX("climits")},
    {"stdint.h", RP_FROM_LIBCUDACXX("cstdint")},
    {"tuple", RP_FROM_LIBCUDACXX("tuple")},
    {"type_traits", RP_FROM_LIBCUDACXX("type_traits")},
    {"utility", RP_FROM_LIBCUDACXX("utility")},
};

// NVRTC may be one of Python's packages, which come with only some of the headers or with none.
std::vector<std::filesystem::path> toolkit_include_folders() {
  std::vector<std::filesystem::path> folders;
  for (const std::filesystem::path& root : {nvrtc_folder().parent_path(), toolkit_folder()}) {
    folders.insert(folders.end(), {root / "include", root / "include" / "cccl"});
  }
  return folders;
}

}  // namespace

FoundLibrary find_headers() {
  for (const std::filesystem::path& folder : toolkit_include_folders()) {
    std::error_code ignored;
    if (std::filesystem::exists(folder / "cuda_fp16.h", ignored) &&
        std::filesystem::exists(folder / "cccl/cuda/std/cstdint", ignored)) {
      return {folder};
    }
  }
  fail(
      RP_ERROR_UNAVAILABLE, "found none beside NVRTC or in ", toolkit_folder().string(),
      ". For CUDA C++ that includes them, install the CUDA toolkit or NVIDIA's packages ",
      "(pip install 'nvidia-cuda-runtime==13.*' 'nvidia-cuda-crt==13.*' 'nvidia-cuda-cccl==13.*')");
}

std::span<const EmbeddedFile> standard_headers() { return kStandardHeaders; }

std::string compile_to_ptx(const CudaSource& source, const std::string& target) {
  check_statements(source.text);
  std::vector<std::string> options = source.options;
  if (std::ranges::none_of(options, [](const std::string& option) {
        return option.starts_with("-arch") || option.starts_with("--gpu-architecture");
      })) {
    options.push_back("--gpu-architecture=" + target);
  }
  options.insert(options.begin(), {"--device-as-default-execution-space", "--no-cache",
                                   "--disable-warnings", "--pre-include=rp_implicit.h"});
  for (const std::filesystem::path& folder : toolkit_include_folders()) {
    options.push_back("--include-path=" + folder.string());
  }
  // A static constant that is not named here would be taken for zeros.
  std::vector<std::string> expressions{source.name};
  for (const std::string& constant : source.constants) expressions.push_back("&" + constant);
  const Compilation compilation(source.text, "source.cu", kStandardHeaders, options, expressions);
  return compilation.symbol_of(source.name) + "\n" + compilation.ptx();
}

}  // namespace reprise::cuda
