// A process that records and replays a fused pair of kernels, and prints the result, how often it
// compiled, and whether it loaded Clang.
#include <iostream>

#include <reprise/reprise.hpp>

#include "scratch_directory.h"

int main() try {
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
