// NVRTC, which is loaded on first use.
#pragma once

#include <nvrtc.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/cuda/embedded.h"

namespace reprise::cuda {

// As in "13.0".
std::string nvrtc_version();
// Ascending.
std::vector<int> supported_architectures();
// That of the library that was loaded.
std::filesystem::path nvrtc_folder();

// One run of it, which throws its log if it fails.
class Compilation {
 public:
  // `expressions` name kernels and variables, which are then kept.
  Compilation(const std::string& source, const char* file, std::span<const EmbeddedFile> headers,
              std::span<const std::string> options, std::span<const std::string> expressions = {});

  std::string ptx() const;
  std::string cubin() const;
  std::string symbol_of(const std::string& expression) const;

 private:
  struct Destroy {
    void operator()(nvrtcProgram program) const;
  };
  using GetSize = nvrtcResult (*)(nvrtcProgram, size_t*);
  using Get = nvrtcResult (*)(nvrtcProgram, char*);

  std::string bytes(GetSize get_size, Get get) const;
  std::string text(GetSize get_size, Get get) const;

  std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, Destroy> program_;
};

}  // namespace reprise::cuda
