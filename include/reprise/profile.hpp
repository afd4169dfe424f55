// A thin RAII layer over profile.h, which holds the contracts.
#pragma once

#include <string>
#include <vector>

#include <reprise/reprise.hpp>

namespace rp {

// The strings in what it returns live as long as it does.
class Profile : public detail::Unique<rp_profile, rp_profile_destroy> {
 public:
  using Unique::Unique;

  std::vector<rp_profile_kernel_info> kernels() const {
    return list<rp_profile_kernel_info>(rp_profile_kernel_count(get()), rp_profile_kernel);
  }

  std::vector<rp_profile_step_info> steps() const {
    return list<rp_profile_step_info>(rp_profile_step_count(get()), rp_profile_step);
  }

  void save_trace(const std::string& path) const {
    check(rp_profile_save_trace(get(), path.c_str()));
  }

 private:
  template <class Info>
  std::vector<Info> list(size_t count, auto read) const {
    std::vector<Info> all(count, RP_INIT(Info));
    for (size_t i = 0; i < count; ++i) check(read(get(), i, &all[i]));
    return all;
  }
};

// Profiles the whole process while `work` runs. If that throws, the profile is dropped.
Profile profile(auto&& work, const rp_profile_options* options = nullptr) {
  check(rp_profile_start(options));
  rp_profile* handle = nullptr;
  try {
    work();
  } catch (...) {
    rp_profile_stop(&handle);
    rp_profile_destroy(handle);
    throw;
  }
  check(rp_profile_stop(&handle));
  return Profile(handle);
}

}  // namespace rp
