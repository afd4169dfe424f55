// The text is taken as every kind of number, and its lines as --input arguments. No file is opened.
#include <cstdlib>
#include <cstring>
#include <sstream>

#include <reprise/file.hpp>

#include "errors.h"
#include "inputs.h"

namespace {

void attempt(auto parse) {
  try {
    parse();
  } catch (const tool::UsageError& error) {
    if (*error.what() == '\0') std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const rp::Recording recording = rp::load(GOLDEN_DIR "/sizes.rpr");
  const std::string text(data, strnlen(data, size));
  attempt([&] { tool::parse_bytes(text); });
  attempt([&] { tool::parse_range(text); });
  attempt([&] { tool::parse_shape(text); });
  for (rp_type type = RP_BOOL; type <= RP_F64; ++type) {
    attempt([&] { tool::parse_scalar(text, type); });
  }
  std::vector<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  attempt([&] { tool::parse_arguments(recording, lines); });
  return 0;
}
