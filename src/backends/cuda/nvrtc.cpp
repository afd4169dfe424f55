#include "backends/cuda/nvrtc.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <cuda.h>

#include "backends/cuda/libraries.h"
#include "backends/deep_stack.h"
#include "backends/shared_library.h"

#define RP_NVRTC(name, ...) check_nvrtc(nvrtc().name(__VA_ARGS__), #name)

namespace reprise::cuda {
namespace {

struct Nvrtc {
  // NVRTC opens its built-ins by name, which finds nothing in a folder that is off the loader's
  // path.
  Nvrtc() {
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    version = absl::StrCat(major, ".", minor);
    file = file_that_holds(reinterpret_cast<void*>(nvrtcVersion));
    dlopen((file.parent_path() / ("libnvrtc-builtins.so." + version)).c_str(), RTLD_LAZY);
  }

  std::string version;
  std::filesystem::path file;
  SharedLibrary library{
      toolkit_library(absl::StrCat("libnvrtc.so.", CUDA_VERSION / 1000)).c_str(), "NVRTC",
      ". Install the CUDA toolkit or NVIDIA's package (pip install 'nvidia-cuda-nvrtc==13.*')"};
  RP_IMPORT(nvrtcAddNameExpression)
  RP_IMPORT(nvrtcCompileProgram)
  RP_IMPORT(nvrtcCreateProgram)
  RP_IMPORT(nvrtcDestroyProgram)
  RP_IMPORT(nvrtcGetCUBIN)
  RP_IMPORT(nvrtcGetCUBINSize)
  RP_IMPORT(nvrtcGetErrorString)
  RP_IMPORT(nvrtcGetLoweredName)
  RP_IMPORT(nvrtcGetNumSupportedArchs)
  RP_IMPORT(nvrtcGetProgramLog)
  RP_IMPORT(nvrtcGetProgramLogSize)
  RP_IMPORT(nvrtcGetPTX)
  RP_IMPORT(nvrtcGetPTXSize)
  RP_IMPORT(nvrtcGetSupportedArchs)
  RP_IMPORT(nvrtcVersion)
};

const Nvrtc& nvrtc() {
  static const Nvrtc& instance = *new Nvrtc;
  return instance;
}

void check_nvrtc(nvrtcResult result, const char* function) {
  if (result == NVRTC_SUCCESS) return;
  fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? RP_ERROR_OUT_OF_MEMORY : RP_ERROR_COMPILE, function,
       " failed: ", nvrtc().nvrtcGetErrorString(result));
}

// Writes "name(3): error" as Clang does, "name:3: error".
std::string with_clang_locations(const std::string& log) {
  std::vector<std::string> lines = absl::StrSplit(log, '\n', absl::SkipWhitespace());
  for (std::string& line : lines) {
    const size_t close = line.find("): ");
    const size_t open = line.rfind('(', close);
    int number = 0;
    if (line[0] != ' ' && close != line.npos && open != line.npos &&
        absl::SimpleAtoi(line.substr(open + 1, close - open - 1), &number)) {
      line.replace(open, close + 1 - open, absl::StrCat(":", number));
    }
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace

FoundLibrary find_nvrtc() { return {nvrtc().file, nvrtc().version}; }

std::string nvrtc_version() { return nvrtc().version; }

std::vector<int> supported_architectures() {
  int count = 0;
  RP_NVRTC(nvrtcGetNumSupportedArchs, &count);
  std::vector<int> architectures(count);
  RP_NVRTC(nvrtcGetSupportedArchs, architectures.data());
  return architectures;
}

std::filesystem::path nvrtc_folder() { return nvrtc().file.parent_path(); }

void Compilation::Destroy::operator()(nvrtcProgram program) const {
  nvrtc().nvrtcDestroyProgram(&program);
}

Compilation::Compilation(const std::string& source, const char* file,
                         std::span<const EmbeddedFile> headers,
                         std::span<const std::string> options,
                         std::span<const std::string> expressions) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const EmbeddedFile& header : headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  RP_NVRTC(nvrtcCreateProgram, &program, source.c_str(), file, static_cast<int>(names.size()),
           texts.data(), names.data());
  program_.reset(program);
  for (const std::string& each : expressions) {
    RP_NVRTC(nvrtcAddNameExpression, program, each.c_str());
  }

  std::vector<const char*> flags;
  for (const std::string& option : options) flags.push_back(option.c_str());
  const nvrtcResult result = on_deep_stack([&] {
    return nvrtc().nvrtcCompileProgram(program, static_cast<int>(flags.size()), flags.data());
  });
  if (result == NVRTC_SUCCESS) return;
  const std::string log = text(nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog);
  if (log.empty()) check_nvrtc(result, "nvrtcCompileProgram");
  fail(result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE ? RP_ERROR_UNAVAILABLE : RP_ERROR_COMPILE,
       with_clang_locations(log));
}

std::string Compilation::ptx() const { return text(nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX); }

std::string Compilation::cubin() const {
  return bytes(nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN);
}

std::string Compilation::symbol_of(const std::string& expression) const {
  const char* symbol = nullptr;
  RP_NVRTC(nvrtcGetLoweredName, program_.get(), expression.c_str(), &symbol);
  return symbol;
}

std::string Compilation::bytes(GetSize get_size, Get get) const {
  size_t size = 0;
  check_nvrtc(get_size(program_.get(), &size), "reading from NVRTC");
  std::string result(size, '\0');
  if (size > 0) check_nvrtc(get(program_.get(), result.data()), "reading from NVRTC");
  return result;
}

std::string Compilation::text(GetSize get_size, Get get) const {
  std::string result = bytes(get_size, get);
  if (result.ends_with('\0')) result.pop_back();
  return result;
}

}  // namespace reprise::cuda
