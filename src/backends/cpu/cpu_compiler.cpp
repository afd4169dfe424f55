#include "backends/cpu/cpu_compiler.h"

#include <dlfcn.h>

#include <cstdlib>
#include <mutex>

#include "backends/cache/binary_cache.h"
#include "backends/cpu/object_loader.h"
#include "backends/cpu/processor.h"
#include "backends/kernel_source.h"

namespace reprise::cpu {
namespace {

constexpr const char* kJitName = "libreprise_llvm.so";

// Read once, as the host and the target must be those of one level.
const std::string& chosen_level() {
  static const char* const value = std::getenv("REPRISE_CPU");
  static const std::string& level = *new std::string(value != nullptr ? value : "");
  return level;
}

// Likewise.
const std::string& lanes_setting() {
  static const char* const value = std::getenv("REPRISE_CPU_LANES");
  static const std::string& setting = *new std::string(value != nullptr ? value : "");
  return setting;
}

Lanes chosen_lanes() {
  if (lanes_setting().empty()) return Lanes::kWhereFaster;
  if (lanes_setting() == "always") return Lanes::kAlways;
  if (lanes_setting() == "never") return Lanes::kNever;
  fail(RP_ERROR_ARGUMENT, "REPRISE_CPU_LANES is \"", lanes_setting(),
       "\", but must be always or never");
}

// Null if it cannot be loaded.
void* open_library() {
  // A program that links the core statically finds it through its run path instead.
  return dlopen(own_library_or(kJitName, kJitName).c_str(), RTLD_LAZY);
}

Jit* open_jit(const std::string& level) {
  void* library = open_library();
  if (library == nullptr) {
    fail(RP_ERROR_UNAVAILABLE, "cannot load the CPU's compiler: ", dlerror(), ". Keep ", kJitName,
         " beside libreprise. Unless it is a wheel's, it needs LLVM, Clang and SLEEF ",
         "(apt install libllvm19 libclang-cpp19 libsleef3)");
  }
  Jit* opened = reinterpret_cast<OpenJit>(dlsym(library, "reprise_open_jit"))(
      callbacks(), level.c_str(), chosen_lanes());
  if (opened->version() == kJitVersion) return opened;
  delete opened;
  fail(RP_ERROR_UNAVAILABLE, kJitName, " is from another build of Reprise; install both together");
}

// A level has the same target on every processor.
std::string identify_host(const std::string& level) {
  if (!level.empty()) return level;
  const std::string processor = processor_fingerprint();
  return processor.empty() ? "" : hex_of(digest_of({processor}));
}

KernelForm form_named(const Module& module, const std::string& prefix, const Cost& cost,
                      bool is_in_lanes) {
  const auto entry = [&](const char* name) {
    return reinterpret_cast<Entry>(module.symbol((prefix + name).c_str()));
  };
  const bool has_two = cost.shared_updates != 0 || cost.has_atomics != 0;
  return {entry("entry"), entry(has_two ? "shared_entry" : "entry"),
          is_in_lanes ? cost.lanes_nanoseconds : cost.nanoseconds, is_in_lanes ? cost.lanes : 1};
}

class CpuCompiler final : public Compiler {
 public:
  explicit CpuCompiler(std::string level) : level_(std::move(level)) {}

  // Loads libreprise_llvm on first use.
  Jit& jit() const {
    const std::lock_guard lock(mutex_);
    if (jit_ == nullptr) jit_ = open_jit(level_);
    return *jit_;
  }

  // It is cached like code, so that a process which finds all its code in the cache need not load
  // LLVM to ask.
  const std::string& target() const override {
    const std::lock_guard lock(mutex_);
    const auto ask = [&] { return jit().target(); };
    if (target_.empty()) {
      target_ = host_.empty()
                    ? ask()
                    : find_or_compile({"target", "", host_, kJitVersion}, ask).binary->bytes;
    }
    return target_;
  }

  // Code with other bits than a direct call's serves only where there can be no such call.
  std::string stand_in(absl::FunctionRef<bool(const std::string&)> has_host) override {
    const auto* const best = level_.empty() ? std::ranges::find_if(kLevels, supports_level)
                                            : std::ranges::find(kLevels, level_);
    const auto* const found = std::find_if(best, kLevels.end(), has_host);
    if (found == kLevels.end()) return {};
    const bool has_same_bits = (found - kLevels.begin()) / 2 == (best - kLevels.begin()) / 2;
    return has_same_bits || open_library() == nullptr ? *found : "";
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
  const std::string level_;
  const std::string host_ = identify_host(level_);
  const std::string version_ = kJitVersion + lanes_setting();
  mutable std::recursive_mutex mutex_;
  mutable Jit* jit_ = nullptr;
  mutable std::string target_;
};

CpuCompiler& own_compiler() {
  if (!chosen_level().empty() && !supports_level(chosen_level())) {
    fail(RP_ERROR_UNAVAILABLE, "REPRISE_CPU is \"", chosen_level(),
         "\", but must be one of x86-64 and ",
         "x86-64-v2 to x86-64-v4 that this processor supports");
  }
  static CpuCompiler& instance = *new CpuCompiler(chosen_level());
  return instance;
}

std::unique_ptr<Module> link(const std::string& object) {
  std::unique_ptr<Module> module = load_plain_object(object, callbacks());
  return module != nullptr ? std::move(module) : jit().load(object);
}

}  // namespace

CpuCode::CpuCode(const std::string& binary)
    : module(link(binary)),
      cost(*static_cast<const Cost*>(module->symbol("rp_cost"))),
      first(form_named(*module, "rp_", cost, cost.lanes != 0 && !has_two_forms())),
      second(has_two_forms() ? form_named(*module, "rp_lanes_", cost, true) : first),
      choice(cost) {}

std::vector<Finding> CpuCode::findings(size_t count) const {
  std::vector<Finding> found(count);
  std::ranges::copy_n(static_cast<const std::byte*>(module->symbol("rp_findings")),
                      std::ssize(std::as_bytes(std::span(found))),
                      reinterpret_cast<std::byte*>(found.data()));
  return found;
}

const char* CpuCode::why_scalar(int64_t width) const {
  if (form_for(width).lanes > 1) return nullptr;
  if (has_two_forms() && width < cost.lanes) return "it has too few elements";
  const auto* remark = static_cast<const char*>(module->symbol("rp_remark"));
  return *remark != '\0' ? remark : nullptr;
}

Jit& jit() { return own_compiler().jit(); }

Compiler& compiler() { return own_compiler(); }

FoundLibrary find_compiler() {
  const std::string& version = jit().version();
  // The last word is the digest of the sources.
  return {file_that_holds(dlsym(open_library(), "reprise_open_jit")),
          version.substr(0, version.rfind(' '))};
}

Compiler& compiler_for_level(const std::string& level) {
  static auto& compilers = *new std::array{CpuCompiler(kLevels[0]), CpuCompiler(kLevels[1]),
                                           CpuCompiler(kLevels[2]), CpuCompiler(kLevels[3])};
  return compilers.at(std::ranges::find(kLevels, level) - kLevels.begin());
}

}  // namespace reprise::cpu
