// A thin layer over file.h, which holds the contracts. Failures throw rp::Error.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <reprise/reprise.hpp>

namespace rp {

struct DescribeOptions {
  const char* device = nullptr;
  bool ops = false;
  bool plan = false;
  bool sources = false;
};

namespace detail {

inline void save_with(const std::vector<std::string>& targets, auto call) {
  const std::vector<const char*> names = unwrap(targets);
  const rp_save_options options{sizeof(options), names.data(), names.size()};
  check(call(&options));
}

}  // namespace detail

inline void save(const Recording& recording, const std::string& path,
                 const std::vector<std::string>& targets = {}) {
  detail::save_with(targets, [&](const rp_save_options* options) {
    return rp_recording_save(recording.get(), path.c_str(), options);
  });
}

inline std::string save_memory(const Recording& recording,
                               const std::vector<std::string>& targets = {}) {
  void* data = nullptr;
  size_t size = 0;
  detail::save_with(targets, [&](const rp_save_options* options) {
    return rp_recording_save_memory(recording.get(), options, &data, &size);
  });
  const detail::Unique<char, rp_free> bytes(static_cast<char*>(data));
  return {bytes.get(), size};
}

inline Recording load(const std::string& path) {
  rp_recording* recording = nullptr;
  check(rp_recording_load(path.c_str(), &recording));
  return Recording(recording);
}

inline Recording load_memory(std::string_view bytes) {
  rp_recording* recording = nullptr;
  check(rp_recording_load_memory(bytes.data(), bytes.size(), &recording));
  return Recording(recording);
}

// Returns JSON.
inline std::string describe(const Recording& recording, const DescribeOptions& options = {}) {
  const rp_describe_options plain{sizeof(plain), options.device, options.ops, options.plan,
                                  options.sources};
  char* json = nullptr;
  check(rp_recording_describe(recording.get(), &plain, &json));
  return detail::Unique<char, rp_free>(json).get();
}

}  // namespace rp
