#include "backends/cpu/cpu_compiler.h"

#include <dlfcn.h>

#include <filesystem>

#include "backends/kernel_source.h"

namespace reprise::cpu {
namespace {

constinit thread_local uint32_t raised = kNoFault;

void raise(uint32_t reason) { raised = std::min(raised, reason); }

// Resolved while loading, since the program may change its directory later.
const std::filesystem::path& own_folder() {
  static const auto& folder = *new std::filesystem::path([] {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&raise), &self);
    std::error_code ignored;
    return std::filesystem::absolute(self.dli_fname, ignored).parent_path();
  }());
  return folder;
}

[[gnu::constructor]] void find_own_folder() { own_folder(); }

Jit* open_jit() {
  // A program that links the core statically finds it through its run path instead.
  constexpr const char* kName = "libreprise_llvm.so";
  const std::filesystem::path beside = own_folder() / kName;
  void* library = dlopen(std::filesystem::exists(beside) ? beside.c_str() : kName, RTLD_LAZY);
  if (library == nullptr) {
    fail(RP_ERROR_UNAVAILABLE, "CPU kernels need LLVM, Clang and SLEEF (on Debian, install ",
         "libllvm19, libclang-cpp19 and libsleef3): ", dlerror());
  }
  return reinterpret_cast<OpenJit>(dlsym(library, "reprise_open_jit"))(&raise);
}

class CpuCompiler final : public Compiler {
 public:
  const std::string& target() const override { return jit_.target(); }
  const std::string& version() const override { return jit_.version(); }

  Signature describe(const std::string& source) override {
    const Jit::Description description = jit_.describe(source);
    return parse_signature(description.words, description.raises);
  }

  std::string generate(const Pipeline& pipeline, const Step&) const override {
    return entry_source(pipeline);
  }

  std::string compile(const std::string& source, bool fast_math) override {
    return jit_.compile(source, fast_math);
  }

 private:
  Jit& jit_ = jit();
};

}  // namespace

CpuCode::CpuCode(const std::string& binary)
    : module(jit().load(binary)),
      entry(reinterpret_cast<Entry>(module->symbol("rp_entry"))),
      cost(*static_cast<const Cost*>(module->symbol("rp_cost"))) {}

Jit& jit() {
  static Jit& instance = *open_jit();
  return instance;
}

Compiler& compiler() {
  static Compiler& instance = *new CpuCompiler;
  return instance;
}

uint32_t take_raised() { return std::exchange(raised, kNoFault); }

}  // namespace reprise::cpu
