// What the workload examples share.
#pragma once

#include <cstdio>
#include <random>

#include <reprise/reprise.hpp>

namespace example {

inline void require(bool holds, const std::string& claim) {
  if (!holds) throw std::runtime_error("expected that " + claim);
}

inline void require_data_error(rp::Stream& stream, const rp::Recording& recording,
                               const std::vector<rp::Value>& inputs, const std::string& what) {
  try {
    stream.replay(recording, inputs);
    stream.wait();
  } catch (const rp::Error& error) {
    if (error.status() != RP_ERROR_DATA) throw;
    std::printf("%s is refused: %s\n", what.c_str(), error.what());
    return;
  }
  throw std::runtime_error(what + " was not refused");
}

template <class T>
std::vector<T> uniform(std::mt19937& random, size_t count, T low, T high) {
  std::vector<T> values(count);
  for (T& value : values) value = std::uniform_real_distribution<T>(low, high)(random);
  return values;
}

// The body of main(). The one optional argument names the device.
inline int run(int argc, char** argv, void (*body)(rp::Stream&)) try {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::fprintf(stderr, "usage: %s [cpu | cuda:N]\n", argv[0]);
    return 2;
  }
  rp::Stream stream(rp::Device(argc == 2 ? argv[1] : "cpu"));
  body(stream);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}

}  // namespace example
