#include "backends/cpu/cpu_backend.h"

#include <unistd.h>

#include "backends/cpu/calls/built_in.h"
#include "backends/cpu/cpu_queue.h"
#include "backends/cpu/executable.h"
#include "backends/cpu/ops.h"
#include "backends/cpu/processor.h"

namespace reprise::cpu {
namespace {

bool is_level(const std::string& target) { return std::ranges::count(kLevels, target) != 0; }

class CpuDevice final : public Device {
 public:
  const std::string& name() const override { return name_; }
  Backend& backend() const override { return cpu::backend(); }
  int64_t memory_bytes() const override { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }
  bool uses_host_memory() const override { return true; }
  Compiler& compiler() override { return cpu::compiler(); }

  std::shared_ptr<const Code> load(const std::string& binary) override {
    return std::make_shared<const CpuCode>(binary);
  }

  std::shared_ptr<const Executable> prepare(
      std::shared_ptr<const Program> program,
      std::vector<std::shared_ptr<const Code>> code) override {
    return std::make_shared<const CpuExecutable>(*this, std::move(program), std::move(code));
  }

  std::span<const rp_call_definition> built_in_calls() const override {
    return cpu::built_in_calls();
  }

  std::shared_ptr<Queue> open_queue(const rp_stream_options& options) override {
    if (options.native != nullptr) fail(RP_ERROR_ARGUMENT, "the CPU has no native streams");
    return std::make_shared<CpuQueue>();
  }

  void check_memory(const void*, int64_t) override {}

 private:
  const std::string name_ = "cpu";
};

class CpuBackend final : public Backend {
 public:
  bool owns_device(const std::string& name) const override { return name == device_.name(); }
  bool owns_target(const std::string& target) const override {
    return target == "cpu" || target.starts_with("cpu-") || is_level(target);
  }
  Device& device(const std::string&) override { return device_; }

  Compiler& compiler(const std::string& target) override {
    if (is_level(target)) return compiler_for_level(target);
    Compiler& own = cpu::compiler();
    if (target != "cpu" && target != own.target()) {
      fail(RP_ERROR_UNAVAILABLE, "CPU code is compiled for the host, ", own.target(),
           ", or for a level such as x86-64-v3, not for ", target);
    }
    return own;
  }

  int64_t workspace_bytes(const Step& step, const int64_t* frame) const override {
    return cpu::workspace_bytes(step, frame);
  }
  bool fuses_reduction(bool) const override { return true; }
  // Memory that is still in cache is worth more here than a chance to overlap.
  size_t blocks_for_overlap() const override { return 0; }
  bool adopts_memory() const override { return true; }

 private:
  CpuDevice device_;
};

}  // namespace

Backend& backend() {
  static Backend& instance = *new CpuBackend;
  return instance;
}

}  // namespace reprise::cpu
