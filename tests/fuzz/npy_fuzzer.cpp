#include <cstdlib>
#include <sstream>

#include <reprise/reprise.hpp>

#include "npy.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  for (const rp_type type : {RP_U8, RP_F32}) {
    try {
      std::istringstream in({data, size});
      const tool::NpyHeader header = tool::read_npy_header(in, type);
      const std::string elements = tool::read_npy_data(in, header);
      std::istringstream again(tool::npy_prefix(type, header.shape) + elements);
      if (tool::read_npy_data(again, tool::read_npy_header(again, type)) != elements) std::abort();
    } catch (const rp::Error& error) {
      if (*error.what() == '\0') std::abort();
    }
  }
  return 0;
}
