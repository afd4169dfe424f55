#include "graph/ops/matmul.h"

#include "capi/handles.h"

using namespace reprise;

rp_status rp_matmul(rp_stream* stream, rp_value out, rp_buffer* a, rp_buffer* b,
                    const rp_matmul_options* options) {
  clear_results({&out, 1});
  return on_stream(stream, [&](Stream& self) {
    const rp_matmul_options chosen = read_options(options);
    check_value(out, [] { return std::string("out"); }, /*allow_new=*/true);
    const Type type = required(a, "a").type();
    required(b, "b");
    const rp_value bias = chosen.bias != nullptr ? rp_value_buffer(chosen.bias) : rp_value{};
    const int flags = (chosen.tf32 ? matmul::kTf32 : 0) | (chosen.openmp ? matmul::kOpenMp : 0);
    issue_op(
        self, Call{matmul::site_for(type, flags)},
        {{out, "out"}, {rp_value_buffer(a), "a"}, {rp_value_buffer(b), "b"}, {bias, "bias"}, {}});
  });
}
