#include "backends/cpu/jit/frontend.h"

#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "backends/cpu/jit/syntax_tree.h"
#include "backends/statement_length.h"
#include "graph/error.h"
#include "graph/limits.h"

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
                                   "-ftrivial-auto-var-init=zero",
                                   "-fno-strict-float-cast-overflow",
                                   "-fstrict-flex-arrays=3",
                                   "-ferror-limit",
                                   "5",
                                   "-Wno-everything",
                                   "-Werror=return-type",
                                   "-Werror=global-constructors",
                                   "-Werror=array-bounds",
                                   "-Werror=vla",
                                   "-Werror=alloca",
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

// Ends the source at a statement that is too long.
class BoundedAction : public clang::EmitLLVMOnlyAction {
 public:
  BoundedAction(llvm::LLVMContext* context, Inspector inspect)
      : EmitLLVMOnlyAction(context), inspect_(inspect) {}

  bool is_past_limit() const { return is_past_limit_; }

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& clang,
                                                        llvm::StringRef file) override {
    std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
    consumers.push_back(make_tree_adjuster());
    consumers.push_back(EmitLLVMOnlyAction::CreateASTConsumer(clang, file));
    return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
  }

  void ExecuteAction() override {
    getCompilerInstance().getPreprocessor().setTokenWatcher(
        [this](const clang::Token& token) { watch(token); });
    EmitLLVMOnlyAction::ExecuteAction();
    clang::CompilerInstance& clang = getCompilerInstance();
    if (inspect_ && !clang.getDiagnostics().hasErrorOccurred()) inspect_(clang.getASTContext());
  }

 private:
  void watch(const clang::Token& token) {
    if (!is_past_limit_) {
      const char* punctuator = clang::tok::getPunctuatorSpelling(token.getKind());
      const char* word = token.is(clang::tok::kw_else) ? "else" : "";
      const bool is_punctuator = punctuator != nullptr;
      if (length_.add(is_punctuator ? punctuator : word, is_punctuator) <= limits::kStatementTokens)
        return;
      is_past_limit_ = true;
      clang::DiagnosticsEngine& diagnostics = getCompilerInstance().getDiagnostics();
      diagnostics.Report(token.getLocation(),
                         diagnostics.getCustomDiagID(clang::DiagnosticsEngine::Fatal,
                                                     "a statement has at most %0 tokens"))
          << static_cast<unsigned>(limits::kStatementTokens);
    }
    // It is the parser's own token, and not even a fatal error stops the parser.
    const_cast<clang::Token&>(token).setKind(clang::tok::eof);
  }

  const Inspector inspect_;
  StatementLength length_;
  bool is_past_limit_ = false;
};

}  // namespace

std::unique_ptr<llvm::Module> parse_source(const std::string& source, bool fast_math,
                                           const Host& host, llvm::LLVMContext& context,
                                           Inspector inspect) {
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  clang::CompilerInstance clang;
  clang::DiagnosticsEngine argument_errors(new clang::DiagnosticIDs, new clang::DiagnosticOptions,
                                           new clang::IgnoringDiagConsumer);
  if (!clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(),
                                                 arguments_for(fast_math, host), argument_errors)) {
    fail(RP_ERROR_INTERNAL, "Clang refused its arguments");
  }
  // Instructions know their lines, for the remark on a scalar kernel.
  clang.getCodeGenOpts().setDebugInfo(llvm::codegenoptions::LocTrackingOnly);
  clang.createDiagnostics(new clang::TextDiagnosticPrinter(stream, &clang.getDiagnosticOpts()));
  clang.setVerboseOutputStream(std::make_unique<llvm::raw_null_ostream>());

  const auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  files->addFile(kFileName, 0, llvm::MemoryBuffer::getMemBuffer(source));
  clang.createFileManager(files);

  BoundedAction action(&context, inspect);
  std::unique_ptr<llvm::Module> module =
      clang.ExecuteAction(action) ? action.takeModule() : nullptr;
  if (module == nullptr) {
    const std::string text =
        llvm::StringRef(messages).take_front(kMaxDiagnosticBytes).rtrim().str();
    fail(action.is_past_limit() ? RP_ERROR_LIMIT : RP_ERROR_COMPILE, text);
  }
  return module;
}

}  // namespace reprise::cpu
