#include "backends/cpu/jit/linker.h"

#include <dlfcn.h>

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include "graph/error.h"

namespace reprise::cpu {
namespace {

namespace orc = llvm::orc;

// ORC gives the cause of a failed link to the session, and only its consequence to the caller.
thread_local std::string link_errors;

void check(llvm::Error error) {
  if (!error) return;
  const std::string consequence = llvm::toString(std::move(error));
  const std::string cause = std::exchange(link_errors, {});
  const bool no_memory = cause == std::make_error_code(std::errc::not_enough_memory).message();
  fail(no_memory ? RP_ERROR_OUT_OF_MEMORY : RP_ERROR_COMPILE,
       "cannot link the kernel: ", cause.empty() ? consequence : cause);
}

template <class T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

class LinkedModule final : public Module {
 public:
  explicit LinkedModule(orc::JITDylib& library) : library_(library) {}

  ~LinkedModule() override {
    orc::ExecutionSession& session = library_.getExecutionSession();
    llvm::consumeError(session.removeJITDylib(library_));
    session.getSymbolStringPool()->clearDeadEntries();
  }

  void* symbol(const char* name) const override {
    return checked(library_.getExecutionSession().lookup({&library_}, name))
        .getAddress()
        .toPtr<void*>();
  }

 private:
  orc::JITDylib& library_;
};

// Looks in this library and its dependencies, so that the program's own symbols play no part.
std::unique_ptr<orc::DefinitionGenerator> dependencies() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&dependencies), &self);
  return std::make_unique<orc::DynamicLibrarySearchGenerator>(
      llvm::sys::DynamicLibrary(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD)), '\0');
}

}  // namespace

Linker::Linker(const Host& host, const Callbacks& callbacks) {
  // Links run on the thread that asks for them.
  session_ = new orc::ExecutionSession(checked(orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>())));
  session_->setErrorReporter(
      [](llvm::Error error) { link_errors = llvm::toString(std::move(error)); });
  layer_ = new orc::ObjectLinkingLayer(*session_);
  runtime_ = &session_->createBareJITDylib(host.target);
  runtime_->addGenerator(dependencies());
  for (const auto& [symbol, function] : callbacks) {
    check(runtime_->define(orc::absoluteSymbols(
        {{session_->intern(symbol),
          {orc::ExecutorAddr::fromPtr(function), llvm::JITSymbolFlags::Exported}}})));
  }
}

std::unique_ptr<Module> Linker::load(const std::string& object) {
  orc::JITDylib& library = session_->createBareJITDylib(std::to_string(loads_++));
  auto module = std::make_unique<LinkedModule>(library);
  library.addToLinkOrder(*runtime_);
  check(layer_->add(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
  return module;
}

}  // namespace reprise::cpu
