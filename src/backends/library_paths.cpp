#include "backends/library_paths.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

namespace reprise {
namespace {

bool is_present(const std::filesystem::path& path) { return ::access(path.c_str(), F_OK) == 0; }

// Resolved while loading, since the program may change its directory later.
const std::filesystem::path& own_folder() {
  static const auto& folder = *new std::filesystem::path([] {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&is_present), &self);
    std::error_code ignored;
    return std::filesystem::absolute(self.dli_fname, ignored).parent_path();
  }());
  return folder;
}

[[gnu::constructor]] void find_own_folder() { own_folder(); }

}  // namespace

std::string own_library_or(const char* own, const char* name) {
  const std::filesystem::path beside = own_folder() / own;
  return is_present(beside) ? beside.c_str() : name;
}

std::filesystem::path toolkit_folder() {
  const char* const home = ::secure_getenv("CUDA_HOME");
  return home != nullptr && *home != '\0' ? home : "/usr/local/cuda";
}

std::string toolkit_library(const std::string& name) {
  if (dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) return name;
  // A process has one library of a name, so this is the copy that a PyTorch imported later needs.
  // Outside a Python package, the folder above may be anybody's, such as /tmp.
  const std::filesystem::path packaged = own_folder() / "../../nvidia/cu13/lib" / name;
  if (is_present(own_folder() / "../__init__.py") && is_present(packaged)) return packaged;
  const std::filesystem::path installed = toolkit_folder() / "lib64" / name;
  if (!is_present(installed) || dlopen(name.c_str(), RTLD_LAZY) != nullptr) return name;
  return installed;
}

std::filesystem::path file_that_holds(const void* address) {
  Dl_info library{};
  if (dladdr(address, &library) == 0) return {};
  std::error_code ignored;
  return std::filesystem::weakly_canonical(library.dli_fname, ignored);
}

}  // namespace reprise
