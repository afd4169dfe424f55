#include "support/environment.h"

#include <cstdlib>
#include <string_view>

namespace rp::test {
namespace {

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace

Device device() {
  const char* name = std::getenv("REPRISE_TEST_DEVICE");
  return Device(name != nullptr ? name : "cpu");
}

bool on_cpu() { return device().name() == "cpu"; }

bool is_small() { return is_set("REPRISE_TEST_SMALL"); }

Stream new_stream(uint64_t pool_bytes) {
  const rp_stream_options options{.struct_size = sizeof(options),
                                  .pool_bytes = pool_bytes,
                                  .plain_launches = is_set("REPRISE_TEST_PLAIN")};
  return Stream(device(), &options);
}

int64_t large_width() { return scaled(300'007, on_cpu() ? 40'009 : 4'099); }

std::vector<int64_t> edge_widths() {
  if (is_small()) return {0, 1, 33, 257, large_width()};
  std::vector<int64_t> widths = {0, 1, 2, 3};
  for (const int64_t edge : {8, 16, 32, 64, 256, 1024, 4096}) {
    widths.insert(widths.end(), {edge - 1, edge, edge + 1});
  }
  widths.insert(widths.end(), {16'385, large_width()});
  return widths;
}

}  // namespace rp::test
