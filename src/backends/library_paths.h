// Where the libraries that are opened at run time are looked for. Each result is for dlopen.
#pragma once

#include <filesystem>
#include <string>

namespace reprise {

// The file `own` in libreprise's folder if it is there, and otherwise `name`. A wheel has its
// copies of other projects' libraries there, under names of their own, which no other package asks
// for.
std::string own_library_or(const char* own, const char* name);

// $CUDA_HOME, or else /usr/local/cuda.
std::filesystem::path toolkit_folder();

// A library of the CUDA toolkit, such as libnvrtc.so.13: the copy that the process has loaded, or
// else the first of NVIDIA's Python package, the loader's path and the toolkit's folder.
std::string toolkit_library(const std::string& name);

// Where the library with this function or variable was loaded from, with links resolved.
std::filesystem::path file_that_holds(const void* address);

// One that was found, for rp_system_describe.
struct FoundLibrary {
  std::string path;
  // Empty if it is not known.
  std::string version;
};

}  // namespace reprise
