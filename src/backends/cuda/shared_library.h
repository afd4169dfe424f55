// Tables of functions from a library that is opened at run time.
#pragma once

#include <dlfcn.h>

#include "graph/error.h"

// The header's macros pick each function's ABI, such as cuMemAlloc_v2, for its name and its type.
#define RP_QUOTE(name) #name
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `name`.
#define RP_IMPORT(name) decltype(&::name) name = library.find<decltype(&::name)>(RP_QUOTE(name));

namespace reprise::cuda {

// Stays open for good.
class SharedLibrary {
 public:
  SharedLibrary(const char* file, const char* description)
      : handle_(dlopen(file, RTLD_LAZY)), description_(description) {
    if (handle_ == nullptr)
      fail(RP_ERROR_UNAVAILABLE, "cannot load ", description, ": ", dlerror());
  }

  template <class Function>
  Function find(const char* name) const {
    void* const symbol = dlsym(handle_, name);
    if (symbol == nullptr) fail(RP_ERROR_UNAVAILABLE, description_, " is too old to have ", name);
    return reinterpret_cast<Function>(symbol);
  }

 private:
  void* handle_;
  const char* description_;
};

}  // namespace reprise::cuda
