#include "backends/cuda/compiler.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/cuda_source.h"
#include "backends/cuda/embedded.h"
#include "backends/cuda/foreign.h"
#include "backends/cuda/globals.h"
#include "backends/cuda/nvrtc.h"
#include "backends/cuda/parameter_names.h"
#include "backends/cuda/rewriting.h"
#include "backends/cuda/statements.h"
#include "backends/cuda/struct_layouts.h"
#include "backends/cuda/wrapper.h"
#include "backends/kernel_source.h"
#include "graph/plain_names.h"

namespace reprise::cuda {
namespace {

// NVRTC's own cache would start the driver, and Reprise has one already.
// Diagnostic 175 is "subscript out of range".
constexpr std::array kOptions = {"--std=c++17",     "--device-as-default-execution-space",
                                 "--minimal",       "--no-source-include",
                                 "--no-cache",      "--disable-warnings",
                                 "--diag-error=175"};

std::unique_ptr<Compilation> compile_generated(const std::string& source,
                                               const std::string& architecture, bool fast_math,
                                               bool for_debugging = false) {
  std::vector<std::string> options(kOptions.begin(), kOptions.end());
  options.push_back("--gpu-architecture=" + architecture);
  options.emplace_back(fast_math ? "--fmad=true" : "--fmad=false");
  if (for_debugging) options.emplace_back("--device-debug");
  return std::make_unique<Compilation>(source, "<generated>", device_headers(), options);
}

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
    return compile_generated(changed, architecture, fast_math);
  } catch (const Error& error) {
    // A mistake of the source's own is to be reported with its own text.
    if (error.status() == RP_ERROR_COMPILE && changed != source) {
      compile_generated(source, architecture, fast_math);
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

class CudaCompiler final : public Compiler {
 public:
  explicit CudaCompiler(int architecture)
      : target_(absl::StrCat("sm_", architecture)),
        virtual_target_(absl::StrCat("compute_", architecture)) {
    std::string inputs = absl::StrJoin(kOptions, " ") + REPRISE_REWRITING_DIGEST;
    for (const EmbeddedFile& header : device_headers()) inputs += header.text;
    for (const EmbeddedFile& header : standard_headers()) inputs += header.text;
    version_ = absl::StrCat("NVRTC ", nvrtc_version(), " ", hex_of(digest_of({inputs})));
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
          compile_generated(source + kNameQuestion, virtual_target_, false, /*for_debugging=*/true)
              ->ptx());
    }
    Signature signature = parse_signature(
        descriptor_words(ptx),
        {.raises = raises, .divides = divides, .prints = prints, .names = std::move(*names)});
    if (const std::string question = layout_question(signature); !question.empty()) {
      signature.layouts = read_layouts(
          compile_generated(source + question, virtual_target_, false, /*for_debugging=*/true)
              ->ptx());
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

  std::string compile_cuda(const CudaSource& source) override {
    return compile_to_ptx(source, virtual_target_);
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
