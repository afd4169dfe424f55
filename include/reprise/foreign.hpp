// A thin RAII layer over foreign.h, which holds the contracts. Stream::launch takes such kernels.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <reprise/reprise.hpp>

namespace rp {

// As rp_foreign_spec.
struct ForeignParam {
  rp_foreign_kind kind = RP_FOREIGN_VALUE;
  rp_type type = RP_BOOL;
  const char* name = nullptr;
  uint32_t offset = 0;
  uint32_t bytes = 0;
  uint32_t member_count = 0;
  uint32_t alignment = 0;
  bool optional = false;
  bool strided = false;
};

struct ForeignOptions {
  bool may_overlap = false;
  std::vector<std::string> compiler_options{};
};

namespace detail {

// `create` is a C function, and `first` are its arguments before the specs.
Kernel declare(auto create, const std::vector<ForeignParam>& params, const ForeignOptions& chosen,
               auto... first) {
  std::vector<rp_foreign_spec> specs;
  specs.reserve(params.size());
  for (const ForeignParam& param : params) {
    specs.push_back({param.kind, param.type, param.name, param.offset, param.bytes,
                     param.member_count, param.alignment, param.optional, param.strided});
  }
  const std::vector<const char*> flags = unwrap(chosen.compiler_options);
  const rp_foreign_options options{sizeof(options), chosen.may_overlap, flags.data(), flags.size()};
  rp_kernel* handle = nullptr;
  check(create(first..., specs.data(), specs.size(), &options, &handle));
  return Kernel(handle);
}

}  // namespace detail

inline Kernel foreign_kernel(Device device, std::string_view code, const std::string& name,
                             const std::vector<ForeignParam>& params,
                             const ForeignOptions& options = {}) {
  return detail::declare(rp_kernel_declare_foreign, params, options, device.get(), code.data(),
                         code.size(), name.c_str());
}

inline Kernel cuda_kernel(Device device, const std::string& source, const std::string& name,
                          const std::vector<ForeignParam>& params,
                          const ForeignOptions& options = {}) {
  return detail::declare(rp_kernel_create_cuda, params, options, device.get(), source.c_str(),
                         name.c_str());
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
