#include "backends/cpu/cpu_compiler.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "backends/cache/binary_cache.h"
#include "backends/cpu/object_loader.h"
#include "backends/cpu/processor.h"
#include "backends/kernel_source.h"

namespace reprise::cpu {

// The version() of the libreprise_llvm that this library was built with.
extern const char* const kJitVersion;

namespace {

constexpr const char* kJitName = "libreprise_llvm.so";

// Resolved while loading, since the program may change its directory later.
const std::filesystem::path& own_folder() {
  static const auto& folder = *new std::filesystem::path([] {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&callbacks), &self);
    std::error_code ignored;
    return std::filesystem::absolute(self.dli_fname, ignored).parent_path();
  }());
  return folder;
}

[[gnu::constructor]] void find_own_folder() { own_folder(); }

// Read once, as the host and the target must be those of one level.
const std::string& chosen_level() {
  static const char* const value = std::getenv("REPRISE_CPU");
  static const std::string& level = *new std::string(value != nullptr ? value : "");
  return level;
}

Jit* open_jit() {
  // A program that links the core statically finds it through its run path instead.
  const std::filesystem::path beside = own_folder() / kJitName;
  void* library = dlopen(std::filesystem::exists(beside) ? beside.c_str() : kJitName, RTLD_LAZY);
  if (library == nullptr) {
    fail(RP_ERROR_UNAVAILABLE, "CPU kernels need LLVM, Clang and SLEEF (on Debian, install ",
         "libllvm19, libclang-cpp19 and libsleef3): ", dlerror());
  }
  Jit* opened = reinterpret_cast<OpenJit>(dlsym(library, "reprise_open_jit"))(
      callbacks(), chosen_level().c_str());
  if (opened->version() == kJitVersion) return opened;
  delete opened;
  fail(RP_ERROR_UNAVAILABLE, kJitName, " is from another build of Reprise; install both together");
}

// A level has the same target on every processor that supports it.
std::string identify_host() {
  const std::string& level = chosen_level();
  if (!level.empty()) return supports_level(level) ? level : "";
  const std::string processor = processor_fingerprint();
  return processor.empty() ? "" : hex_of(digest_of({processor}));
}

// It is cached like code, so that a process which finds all its code in the cache need not load
// LLVM to ask.
std::string identify_target(const std::string& host) {
  const auto ask = [] { return jit().target(); };
  return host.empty() ? ask()
                      : find_or_compile({"target", "", host, kJitVersion}, ask).binary->bytes;
}

std::unique_ptr<Module> link(const std::string& object) {
  std::unique_ptr<Module> module = load_plain_object(object, callbacks());
  return module != nullptr ? std::move(module) : jit().load(object);
}

class CpuCompiler final : public Compiler {
 public:
  const std::string& target() const override {
    static const std::string& target = *new std::string(identify_target(host_));
    return target;
  }
  const std::string& version() const override { return version_; }
  std::string host() const override { return host_; }
  void load() override { jit(); }

  Signature describe(const std::string& source, const KernelSource&) override {
    Jit::Description description = jit().describe(source);
    return parse_signature(description.words, std::move(description.signature));
  }

  std::string generate(const Pipeline& pipeline, const Step&) const override {
    return entry_source(pipeline);
  }

  std::string compile(const std::string& source, bool fast_math) override {
    return jit().compile(source, fast_math);
  }

  std::string compile_foreign(const ForeignSource& source) override {
    return jit().compile_foreign(source);
  }

 private:
  const std::string host_ = identify_host();
  const std::string version_ = kJitVersion;
};

}  // namespace

CpuCode::CpuCode(const std::string& binary)
    : module(link(binary)),
      entry(reinterpret_cast<Entry>(module->symbol("rp_entry"))),
      cost(*static_cast<const Cost*>(module->symbol("rp_cost"))),
      shared_entry(cost.shared_updates == 0
                       ? entry
                       : reinterpret_cast<Entry>(module->symbol("rp_shared_entry"))) {}

std::vector<Finding> CpuCode::findings(size_t count) const {
  std::vector<Finding> found(count);
  std::ranges::copy_n(static_cast<const std::byte*>(module->symbol("rp_findings")),
                      std::ssize(std::as_bytes(std::span(found))),
                      reinterpret_cast<std::byte*>(found.data()));
  return found;
}

Jit& jit() {
  static Jit& instance = *open_jit();
  return instance;
}

Compiler& compiler() {
  static Compiler& instance = *new CpuCompiler;
  return instance;
}

}  // namespace reprise::cpu
