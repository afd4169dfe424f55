// make_file PATH NAME...: saves a gather, once for each NAME, which is its output and its label.
#include <cstdio>

#include <reprise/file.hpp>

int main(int argc, char** argv) try {
  rp::Stream stream;
  const rp::Kernel gather(stream.device(), R"(
    void gather(int at, rp::Span<const int> x, rp::Out<int> y) { y = x[at]; })",
                          "gather");
  const rp::Buffer x = stream.from_host(std::vector{0});
  const rp::Buffer at = stream.from_host(std::vector{0});
  stream.freeze_start({{"x", x}, {"x=at", at}});
  std::vector<rp::Output> outputs;
  for (int i = 2; i < argc; ++i) {
    outputs.push_back({argv[i], stream.label(argv[i]).launch(gather, {at, x})[0]});
  }
  rp::save(stream.freeze_stop(outputs), argv[1]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
