#include "backends/cpu/jit/frontend.h"

#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "graph/error.h"

namespace reprise::cpu {
namespace {

constexpr const char* kFileName = "/kernel.cpp";
constexpr size_t kMaxDiagnosticBytes = 16 << 10;

std::vector<const char*> arguments_for(bool fast_math, const Host& host) {
  std::vector<const char*> args = {"-triple",
                                   host.triple.c_str(),
                                   "-target-cpu",
                                   host.cpu.c_str(),
                                   "-std=c++17",
                                   "-O2",
                                   "-disable-llvm-passes",
                                   "-discard-value-names",
                                   "-nostdsysteminc",
                                   "-nobuiltininc",
                                   "-fno-rtti",
                                   "-fno-threadsafe-statics",
                                   "-fno-gnu-inline-asm",
                                   "-disable-pragma-debug-crash",
                                   "-pic-level",
                                   "2",
                                   "-fwrapv",
                                   "-relaxed-aliasing",
                                   "-fno-finite-loops",
                                   "-ferror-limit",
                                   "5",
                                   "-Wno-everything",
                                   "-Werror=return-type",
                                   "-Werror=global-constructors",
                                   "-Werror=vla",
                                   "-Werror=return-stack-address",
                                   kFileName};
  if (fast_math) {
    args.insert(args.end(), {"-ffp-contract=fast", "-mreassociate", "-freciprocal-math",
                             "-fno-signed-zeros", "-fapprox-func"});
  } else {
    args.push_back("-ffp-contract=off");
  }
  for (const std::string& feature : host.features) {
    args.insert(args.end(), {"-target-feature", feature.c_str()});
  }
  return args;
}

}  // namespace

std::unique_ptr<llvm::Module> parse_source(const std::string& source, bool fast_math,
                                           const Host& host, llvm::LLVMContext& context) {
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  clang::CompilerInstance clang;
  clang::DiagnosticsEngine argument_errors(new clang::DiagnosticIDs, new clang::DiagnosticOptions,
                                           new clang::IgnoringDiagConsumer);
  if (!clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(),
                                                 arguments_for(fast_math, host), argument_errors)) {
    fail(RP_ERROR_INTERNAL, "Clang refused its arguments");
  }
  clang.createDiagnostics(new clang::TextDiagnosticPrinter(stream, &clang.getDiagnosticOpts()));
  clang.setVerboseOutputStream(std::make_unique<llvm::raw_null_ostream>());

  const auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  files->addFile(kFileName, 0, llvm::MemoryBuffer::getMemBuffer(source));
  clang.createFileManager(files);

  clang::EmitLLVMOnlyAction action(&context);
  std::unique_ptr<llvm::Module> module =
      clang.ExecuteAction(action) ? action.takeModule() : nullptr;
  if (module == nullptr) {
    const std::string text =
        llvm::StringRef(messages).take_front(kMaxDiagnosticBytes).rtrim().str();
    fail(RP_ERROR_COMPILE, text);
  }
  return module;
}

}  // namespace reprise::cpu
