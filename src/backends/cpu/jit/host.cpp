#include "backends/cpu/jit/host.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/xxhash.h>
#include <llvm/TargetParser/Host.h>

#include "graph/error.h"

namespace reprise::cpu {

Host Host::detect(const std::string& level, Lanes lanes) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();

  Host host{.triple = llvm::sys::getProcessTriple(), .lanes = lanes};
  if (!level.empty()) {
    if (!llvm::Triple(host.triple).isX86())
      fail(RP_ERROR_UNAVAILABLE, "code for ", level, " is compiled only on x86-64");
    host.cpu = level;
  } else {
    host.cpu = llvm::sys::getHostCPUName();
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
      host.features.push_back((feature.second ? "+" : "-") + feature.first().str());
    }
    std::ranges::sort(host.features);
  }

  const llvm::Triple triple(host.triple);
  const auto hash = static_cast<uint32_t>(llvm::xxh3_64bits(llvm::join(host.features, ",")));
  host.target = absl::StrCat("cpu-", triple.getArchName().str(), "-", host.cpu, "-",
                             absl::Hex(hash, absl::kZeroPad8));
  if (triple.isX86()) {
    const std::unique_ptr<llvm::TargetMachine> machine = host.create_machine();
    const llvm::MCSubtargetInfo& info = *machine->getMCSubtargetInfo();
    host.has_fma = info.checkFeatures("+avx2,+fma");
    host.vector_bits = info.checkFeatures("+avx512f,+avx512vl") ? 512 : host.has_fma ? 256 : 128;
  }
  return host;
}

std::unique_ptr<llvm::TargetMachine> Host::create_machine() const {
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) fail(RP_ERROR_UNAVAILABLE, "LLVM cannot compile for this host: ", error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, cpu, llvm::join(features, ","), options, llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

}  // namespace reprise::cpu
