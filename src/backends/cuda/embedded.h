#pragma once

#include <span>

namespace reprise::cuda {

struct EmbeddedFile {
  const char* name;
  const char* text;
};

// The headers of device/, and the PTX that the build made from its sources.
std::span<const EmbeddedFile> device_headers();
std::span<const EmbeddedFile> primitive_modules();

}  // namespace reprise::cuda
