// A thin RAII layer over foreign.h, which holds the contracts. Stream::launch takes such kernels.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <reprise/reprise.hpp>

namespace rp {

inline Kernel foreign_kernel(Device device, std::string_view code, const std::string& name,
                             const std::vector<rp_foreign_param>& params) {
  rp_kernel* handle = nullptr;
  check(rp_kernel_create_foreign(device.get(), code.data(), code.size(), name.c_str(),
                                 params.data(), params.size(), &handle));
  return Kernel(handle);
}

struct ForeignOptions {
  bool may_overlap = false;
  std::vector<std::string> compiler_options{};
};

namespace detail {

template <class Create>
Kernel create_with(const ForeignOptions& chosen, Create create) {
  std::vector<const char*> flags;
  flags.reserve(chosen.compiler_options.size());
  for (const std::string& flag : chosen.compiler_options) flags.push_back(flag.c_str());
  const rp_foreign_options options{sizeof(options), chosen.may_overlap, flags.data(), flags.size()};
  rp_kernel* handle = nullptr;
  check(create(&options, &handle));
  return Kernel(handle);
}

}  // namespace detail

inline Kernel declare_foreign(Device device, std::string_view code, const std::string& name,
                              const std::vector<rp_foreign_spec>& specs,
                              const ForeignOptions& options = {}) {
  return detail::create_with(options, [&](const rp_foreign_options* plain, rp_kernel** handle) {
    return rp_kernel_declare_foreign(device.get(), code.data(), code.size(), name.c_str(),
                                     specs.data(), specs.size(), plain, handle);
  });
}

inline Kernel cuda_kernel(Device device, const std::string& source, const std::string& name,
                          const std::vector<rp_foreign_spec>& specs,
                          const ForeignOptions& options = {}) {
  return detail::create_with(options, [&](const rp_foreign_options* plain, rp_kernel** handle) {
    return rp_kernel_create_cuda(device.get(), source.c_str(), name.c_str(), specs.data(),
                                 specs.size(), plain, handle);
  });
}

// The argument for a pointer that is to be null.
inline Value null_pointer() { return rp_value{}; }

struct Geometry {
  std::optional<Size> width{};
  std::array<std::optional<Size>, 3> grid{};
  std::array<std::optional<Size>, 3> block{};
  std::optional<Size> shared_bytes{};
};

// Takes an argument for every parameter that has one.
inline void launch_foreign(Stream& stream, const Kernel& kernel, const std::vector<Value>& args,
                           const Geometry& geometry) {
  rp_foreign_launch_options options = RP_INIT(rp_foreign_launch_options);
  options.width = detail::unwrap(geometry.width);
  options.shared_bytes = detail::unwrap(geometry.shared_bytes);
  for (size_t axis = 0; axis < 3; ++axis) {
    options.grid[axis] = detail::unwrap(geometry.grid[axis]);
    options.block[axis] = detail::unwrap(geometry.block[axis]);
  }
  check(rp_launch_foreign(stream.get(), kernel.get(), detail::unwrap(args).data(), args.size(),
                          &options));
}

}  // namespace rp
