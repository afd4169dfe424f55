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
