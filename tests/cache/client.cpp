// A process that records and replays a fused pair of kernels, and prints the result, how often it
// compiled, and whether it loaded Clang.
#include <cstdlib>
#include <iostream>

#include <reprise/reprise.hpp>

#include "scratch_directory.h"

namespace {

// Also runs as an exit handler, when the thread's own variables are gone.
void make_a_call_that_fails() {
  rp_device* device = nullptr;
  if (rp_device_get("abacus", &device) == RP_OK || *rp_last_error() == 0) std::abort();
  rp_cache_directory();
}

}  // namespace

int main() try {
  make_a_call_that_fails();
  std::atexit(make_a_call_that_fails);
  rp::Stream stream;
  const rp::Kernel twice(stream.device(), "void f(int x, rp::Out<int> y) { y = 2 * x; }", "f");
  const rp::Buffer x = stream.from_host(std::vector{1, 2});
  stream.freeze_start({{"x", x}});
  const rp::Recording recording =
      stream.freeze_stop({{"y", stream.launch(twice, {stream.launch(twice, {x})[0]})[0]}});
  const rp::Buffer y = stream.replay(recording, {stream.from_host(std::vector{3, 4, 5})})[0];
  for (const int value : stream.read<int>(y)) std::cout << value << ' ';
  const bool has_clang =
      rp::test::contents_of("/proc/self/maps").find("libclang-cpp") != std::string::npos;
  std::cout << "compiles=" << rp::stats().compiles << " clang=" << has_clang;
} catch (const std::exception& error) {
  std::cout << error.what();
}
