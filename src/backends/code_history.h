// How a piece of code was obtained, for profiles.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <reprise/profile.h>

namespace reprise {

inline int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

const char* name_of_cache_result(rp_cache_result result);

// As in rp_profile_kernel_info.
struct CodeHistory {
  std::string name;
  std::string target;
  std::string key;
  bool signature = false;
  rp_cache_result cache = RP_CACHE_MISS_ABSENT;
  // By now_ns(). Whatever is neither generating nor compiling is loading.
  int64_t begin = now_ns();
  int64_t generated = 0;
  int64_t compile_begin = 0;
  int64_t compile_end = 0;
  int64_t end = 0;
};

// It is told of each piece of code by the thread that obtained it.
using CodeObserver = void (*)(const std::shared_ptr<const CodeHistory>&);
void observe_code(CodeObserver observer);

// "scale + shift x3 + reduce", cut short if there are many.
std::string join_names(std::span<const std::string> names);

}  // namespace reprise
