// Object files to running code, by ORC.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "backends/cpu/jit/host.h"
#include "backends/cpu/jit/jit.h"

namespace llvm::orc {
class ExecutionSession;
class JITDylib;
class ObjectLinkingLayer;
}  // namespace llvm::orc

namespace reprise::cpu {

// Thread-safe, and never destroyed.
class Linker {
 public:
  Linker(const Host& host, const Callbacks& callbacks);

  std::unique_ptr<Module> load(const std::string& object);

 private:
  llvm::orc::ExecutionSession* session_;
  llvm::orc::ObjectLinkingLayer* layer_;
  // The callbacks, SLEEF, and the C library and compiler runtime that generated code may call.
  llvm::orc::JITDylib* runtime_;
  std::atomic<uint64_t> loads_{0};
};

}  // namespace reprise::cpu
