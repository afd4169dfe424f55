// Tables of functions from a library that is opened at run time.
#pragma once

#include <dlfcn.h>

#include "graph/error.h"

// The header's macros pick each function's ABI, such as cuMemAlloc_v2, for its name and its type.
#define RP_QUOTE(name) #name
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `name`.
#define RP_IMPORT(name) decltype(&::name) name = library.find<decltype(&::name)>(RP_QUOTE(name));

namespace reprise {

// Stays open for good.
class SharedLibrary {
 public:
  // If it does not load, or lacks a function, the error ends in `advice`.
  SharedLibrary(const char* file, const char* description, const char* advice = "")
      : SharedLibrary(dlopen(file, RTLD_LAZY), description, advice) {
    if (handle_ == nullptr) {
      fail(RP_ERROR_UNAVAILABLE, "cannot load ", description, ": ", dlerror(), advice);
    }
  }
  // One that does not load has no functions. The flags are dlopen's.
  static SharedLibrary if_present(const char* file, int flags) {
    return {dlopen(file, flags), "a library", ""};
  }

  template <class Function>
  Function find_optional(const char* name) const {
    return reinterpret_cast<Function>(handle_ != nullptr ? dlsym(handle_, name) : nullptr);
  }

  template <class Function>
  Function find(const char* name) const {
    const auto function = find_optional<Function>(name);
    if (function == nullptr) {
      fail(RP_ERROR_UNAVAILABLE, description_, " is too old to have ", name, advice_);
    }
    return function;
  }

 private:
  SharedLibrary(void* handle, const char* description, const char* advice)
      : handle_(handle), description_(description), advice_(advice) {}

  void* handle_;
  const char* description_;
  const char* advice_;
};

}  // namespace reprise
