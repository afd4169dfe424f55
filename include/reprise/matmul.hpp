// A thin RAII layer over matmul.h, which holds the contracts.
#pragma once

#include <reprise/matmul.h>

#include <reprise/reprise.hpp>

namespace rp {

struct MatmulOptions {
  Buffer bias{};
  bool tf32 = false;
  bool openmp = false;
};

// An empty `out` is allocated. The destination is returned.
inline Buffer matmul(Stream& stream, const Buffer& a, const Buffer& b,
                     const MatmulOptions& options = {}, const Buffer& out = {}) {
  const rp_matmul_options plain{sizeof(plain), options.bias.get(), options.tf32, options.openmp};
  rp_buffer* made = nullptr;
  const bool allocates = out.get() == nullptr;
  check(rp_matmul(stream.get(), allocates ? rp_value_new(&made) : rp_value_buffer(out.get()),
                  a.get(), b.get(), &plain));
  return allocates ? Buffer(made) : out;
}

}  // namespace rp
