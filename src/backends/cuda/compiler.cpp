#include "backends/cuda/compiler.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <nvrtc.h>

#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/embedded.h"
#include "backends/cuda/foreign.h"
#include "backends/cuda/globals.h"
#include "backends/cuda/parameter_names.h"
#include "backends/cuda/rewriting.h"
#include "backends/cuda/statements.h"
#include "backends/cuda/struct_layouts.h"
#include "backends/cuda/wrapper.h"
#include "backends/deep_stack.h"
#include "backends/kernel_source.h"

#define RP_NVRTC(name, ...) check(nvrtc().name(__VA_ARGS__), #name)

namespace reprise::cuda {
namespace {

struct Nvrtc {
  SharedLibrary library{absl::StrCat("libnvrtc.so.", CUDA_VERSION / 1000).c_str(), "NVRTC"};
  RP_IMPORT(nvrtcCompileProgram)
  RP_IMPORT(nvrtcCreateProgram)
  RP_IMPORT(nvrtcDestroyProgram)
  RP_IMPORT(nvrtcGetCUBIN)
  RP_IMPORT(nvrtcGetCUBINSize)
  RP_IMPORT(nvrtcGetErrorString)
  RP_IMPORT(nvrtcGetNumSupportedArchs)
  RP_IMPORT(nvrtcGetProgramLog)
  RP_IMPORT(nvrtcGetProgramLogSize)
  RP_IMPORT(nvrtcGetPTX)
  RP_IMPORT(nvrtcGetPTXSize)
  RP_IMPORT(nvrtcGetSupportedArchs)
  RP_IMPORT(nvrtcVersion)
};

const Nvrtc& nvrtc() {
  static const Nvrtc instance;
  return instance;
}

void check(nvrtcResult result, const char* function) {
  if (result == NVRTC_SUCCESS) return;
  fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? RP_ERROR_OUT_OF_MEMORY : RP_ERROR_COMPILE, function,
       " failed: ", nvrtc().nvrtcGetErrorString(result));
}

// Ascending.
std::vector<int> supported_architectures() {
  int count = 0;
  RP_NVRTC(nvrtcGetNumSupportedArchs, &count);
  std::vector<int> architectures(count);
  RP_NVRTC(nvrtcGetSupportedArchs, architectures.data());
  return architectures;
}

// NVRTC's own cache would start the driver, and Reprise has one already.
// Diagnostic 175 is "subscript out of range".
constexpr std::array kOptions = {"--std=c++17",     "--device-as-default-execution-space",
                                 "--minimal",       "--no-source-include",
                                 "--no-cache",      "--disable-warnings",
                                 "--diag-error=175"};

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

// One run of NVRTC.
class Compilation {
 public:
  Compilation(const std::string& source, const std::string& architecture, bool fast_math,
              bool for_debugging = false)
      : Compilation(source) {
    const std::string target = "--gpu-architecture=" + architecture;
    std::vector<const char*> options(kOptions.begin(), kOptions.end());
    options.insert(options.end(), {target.c_str(), fast_math ? "--fmad=true" : "--fmad=false"});
    if (for_debugging) options.push_back("--device-debug");
    const nvrtcResult result = on_deep_stack([&] {
      return nvrtc().nvrtcCompileProgram(program_, static_cast<int>(options.size()),
                                         options.data());
    });
    if (result == NVRTC_SUCCESS) return;
    const std::string log = text(nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog);
    if (log.empty()) check(result, "nvrtcCompileProgram");
    fail(result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE ? RP_ERROR_UNAVAILABLE : RP_ERROR_COMPILE,
         with_clang_locations(log));
  }
  Compilation(const Compilation&) = delete;
  ~Compilation() { nvrtc().nvrtcDestroyProgram(&program_); }

  std::string ptx() const { return text(nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX); }
  std::string cubin() const { return bytes(nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN); }

 private:
  using GetSize = nvrtcResult (*)(nvrtcProgram, size_t*);
  using Get = nvrtcResult (*)(nvrtcProgram, char*);

  explicit Compilation(const std::string& source) {
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const EmbeddedFile& header : device_headers()) {
      names.push_back(header.name);
      texts.push_back(header.text);
    }
    RP_NVRTC(nvrtcCreateProgram, &program_, source.c_str(), "<generated>",
             static_cast<int>(names.size()), texts.data(), names.data());
  }

  std::string bytes(GetSize get_size, Get get) const {
    size_t size = 0;
    check(get_size(program_, &size), "reading from NVRTC");
    std::string result(size, '\0');
    if (size > 0) check(get(program_, result.data()), "reading from NVRTC");
    return result;
  }

  std::string text(GetSize get_size, Get get) const {
    std::string result = bytes(get_size, get);
    if (result.ends_with('\0')) result.pop_back();
    return result;
  }

  nvrtcProgram program_ = nullptr;
};

// Compiles with the kernels' own sources rewritten.
std::unique_ptr<Compilation> compile_rewritten(const std::string& source,
                                               const std::string& architecture, bool fast_math) {
  if (absl::StrContains(source, '\0')) fail(RP_ERROR_COMPILE, "the source holds a null byte");
  check_statements(source);
  std::string changed;
  const char* copied = source.data();
  for (const std::string_view text : kernel_texts(source)) {
    changed.append(std::exchange(copied, text.end()), text.begin()).append(rewritten(text));
  }
  changed += copied;
  try {
    return std::make_unique<Compilation>(changed, architecture, fast_math);
  } catch (const Error& error) {
    // A mistake of the source's own is to be reported with its own text.
    if (error.status() == RP_ERROR_COMPILE && changed != source) {
      const Compilation as_written(source, architecture, fast_math);
    }
    throw;
  }
}

// PTX gives it as "rp_signature[516] = {81, 0, 0, 0, 82};", without its trailing zeros.
std::vector<uint32_t> descriptor_words(const std::string& ptx) {
  const size_t name = ptx.find(" rp_signature[");
  if (name == ptx.npos) fail(RP_ERROR_COMPILE, "the source hides the kernel's signature");
  const std::string declaration = ptx.substr(name, ptx.find(';', name) - name);
  const size_t open = declaration.find('{');
  std::vector<uint32_t> words;
  if (open == declaration.npos) return words;
  size_t position = 0;
  for (const absl::string_view item :
       absl::StrSplit(declaration.substr(open), absl::ByAnyChar("{},"), absl::SkipWhitespace())) {
    uint32_t byte = 0;
    if (!absl::SimpleAtoi(item, &byte)) fail(RP_ERROR_INTERNAL, "cannot read ", declaration);
    if (position % 4 == 0) words.push_back(0);
    words.back() |= byte << 8 * (position++ % 4);
  }
  return words;
}

// The functions that PTX calls but does not define.
std::vector<std::string> external_functions(const std::string& ptx) {
  std::vector<std::string> names;
  for (const absl::string_view line : absl::StrSplit(ptx, '\n')) {
    if (!absl::StartsWith(line, ".extern .func")) continue;
    const absl::string_view declaration = absl::StripAsciiWhitespace(line);
    names.emplace_back(declaration.substr(declaration.rfind(' ') + 1));
  }
  return names;
}

std::string demangled(const std::string& name) {
  // Any other name would be read as a type's.
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return plain != nullptr ? plain.get() : name;
}

class CudaCompiler final : public Compiler {
 public:
  explicit CudaCompiler(int architecture)
      : target_(absl::StrCat("sm_", architecture)),
        virtual_target_(absl::StrCat("compute_", architecture)) {
    int major = 0;
    int minor = 0;
    RP_NVRTC(nvrtcVersion, &major, &minor);
    std::string inputs = absl::StrJoin(kOptions, " ") + REPRISE_REWRITING_DIGEST;
    for (const EmbeddedFile& header : device_headers()) inputs += header.text;
    version_ = absl::StrCat("NVRTC ", major, ".", minor, " ", hex_of(digest_of({inputs})));
  }

  const std::string& target() const override { return target_; }
  const std::string& version() const override { return version_; }

  Signature describe(const std::string& source, const KernelSource& kernel) override {
    const std::string ptx = compile_rewritten(source, virtual_target_, false)->ptx();
    if (uses_mutable_global(source, ptx)) {
      fail(RP_ERROR_COMPILE, "a kernel's global variables must be constants");
    }
    std::vector<std::string> called = external_functions(ptx);
    std::erase(called, "rp_dummy");
    const bool raises = std::erase(called, "rp_raise") > 0;
    const bool divides = std::erase(called, "rp_division_flag") > 0;
    const bool prints = std::erase(called, "vprintf") > 0;
    if (!called.empty()) fail(RP_ERROR_COMPILE, demangled(called[0]), " is used but not defined");
    std::optional<std::vector<std::string>> names = declared_parameter_names(kernel);
    if (!names) {
      names = read_parameter_names(
          Compilation(source + kNameQuestion, virtual_target_, false, /*for_debugging=*/true)
              .ptx());
    }
    Signature signature = parse_signature(
        descriptor_words(ptx),
        {.raises = raises, .divides = divides, .prints = prints, .names = std::move(*names)});
    if (const std::string question = layout_question(signature); !question.empty()) {
      signature.layouts = read_layouts(
          Compilation(source + question, virtual_target_, false, /*for_debugging=*/true).ptx());
    }
    return signature;
  }

  std::string generate(const Pipeline& pipeline, const Step& step) const override {
    return wrapper_source(pipeline, step);
  }

  std::string compile(const std::string& source, bool fast_math) override {
    const auto compilation = compile_rewritten(source, target_, fast_math);
    return Image{kWrapperName, compilation->cubin(), compilation->ptx()}.pack();
  }

  std::string compile_foreign(const ForeignSource& source) override {
    return foreign_image(source).pack();
  }

 private:
  const std::string target_;
  const std::string virtual_target_;
  std::string version_;
};

}  // namespace

Compiler& open_compiler(int architecture) {
  static std::mutex mutex;
  static auto& compilers = *new std::map<int, CudaCompiler>;
  const std::lock_guard lock(mutex);
  if (!compilers.contains(architecture)) {
    const std::vector<int> supported = supported_architectures();
    if (!std::ranges::binary_search(supported, architecture)) {
      fail(RP_ERROR_UNAVAILABLE, "NVRTC cannot compile for sm_", architecture, ", only for sm_",
           absl::StrJoin(supported, ", sm_"));
    }
  }
  return compilers.try_emplace(architecture, architecture).first->second;
}

Compiler& nearest_compiler(int architecture) {
  int nearest = architecture;
  for (const int supported : supported_architectures()) {
    if (supported <= architecture) nearest = supported;
  }
  return open_compiler(nearest);
}

}  // namespace reprise::cuda
