// make_slice PATH: saves a recording that returns x[ends[0]:ends[1]] and clears another input.
#include <cstdio>

#include <reprise/file.hpp>

int main(int /*argc*/, char** argv) try {
  rp::Stream stream;
  const auto pair = [&] { return stream.from_host(std::vector{0, 1}); };
  const rp::Buffer x = pair();
  const rp::Buffer ends = pair();
  const rp::Buffer sink = pair();
  stream.freeze_start(
      {{"x", x}, {"ends", ends}, {"sink", sink}, {"idle", pair()}, {"sink again", sink}});
  const rp::Size begin = stream.size_from_element(ends, 0, stream.width(x));
  const rp::Size end = stream.size_from_element(ends, 1, stream.width(x));
  const rp::Buffer slice = stream.copy(stream.view(x, begin, end - begin));
  stream.fill(sink, 0);
  rp::save(stream.freeze_stop({{"slice", slice}}), argv[1]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
