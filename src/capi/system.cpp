// What is found on this machine.
#include <reprise/system.h>

#include <nlohmann/json.hpp>

#include "backends/cpu/calls/gemm.h"
#include "backends/cpu/cpu_compiler.h"
#include "backends/cpu/processor.h"
#include "backends/cuda/libraries.h"
#include "capi/boundary.h"

using namespace reprise;

namespace {

nlohmann::ordered_json describe_library(const char* name, FoundLibrary (*find)()) {
  nlohmann::ordered_json library{{"name", name}};
  try {
    const FoundLibrary found = find();
    library["path"] = found.path;
    if (!found.version.empty()) library["version"] = found.version;
  } catch (const Error& error) {
    library["problem"] = error.what();
  }
  return library;
}

template <Type kType>
FoundLibrary find_blas() {
  return {cpu::Gemm::for_type(kType).file()};
}

}  // namespace

rp_status rp_system_describe(char** json) {
  clear(json);
  return guarded([&] {
    char*& result = required(json, "json");
    const auto* const level = std::ranges::find_if(cpu::kLevels, cpu::supports_level);
    const nlohmann::ordered_json system{
        {"processor",
         {{"level", level != cpu::kLevels.end() ? *level : "unknown"},
          {"threads", rp_thread_count()}}},
        {"gpu_count", cuda::count_gpus()},
        {"libraries",
         {describe_library("compiler", cpu::find_compiler),
          describe_library("BLAS f32", find_blas<Type::kF32>),
          describe_library("BLAS f64", find_blas<Type::kF64>),
          describe_library("driver", cuda::find_driver),
          describe_library("NVRTC", cuda::find_nvrtc),
          describe_library("CUDA headers", cuda::find_headers),
          describe_library("cuBLASLt", cuda::find_cublas)}}};
    const std::string text =
        system.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
    result = static_cast<char*>(operator new(text.size() + 1));
    std::memcpy(result, text.c_str(), text.size() + 1);
  });
}
