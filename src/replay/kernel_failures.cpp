#include "replay/kernel_failures.h"

namespace reprise {

void add_kernel_failures(const Op& launch, const Kernel& kernel, const Slots& slots,
                         std::vector<Failure>& failures) {
  const auto add = [&](const auto&... parts) {
    failures.push_back(Failure(RP_ERROR_DATA, launch.title, ": ", parts...).in_kernel_source());
  };
  const auto add_bad_index = [&](const std::string& buffer, const auto&... place) {
    add("an index into ", buffer, " is out of range: the index is ", Blank::kFirst,
        " and the extent is ", Blank::kSecond, place..., kernel.name());
  };
  if (kernel.signature().raises) {
    add_bad_index("an rp::Ref", ", in ");
    add("an rp::Stack overflowed");
    add("an empty rp::Stack was read");
    add("an assertion failed in ", kernel.name());
  }
  for (size_t arg = 0; arg < kernel.arguments().size(); ++arg) {
    const Param& param = kernel.arguments()[arg];
    if (!param.is_span()) continue;
    const std::string buffer = name_of(launch.operands[arg], slots);
    const std::string& title = kernel.argument_title(arg);
    if (param.rank == 0) add_bad_index(buffer, ", for ", title, " of ");
    for (int axis = 0; axis < param.rank; ++axis) {
      add_bad_index(buffer, ", for axis ", axis, " of ", title, " of ");
    }
  }
  if (kernel.checks_divisions()) add("an integer was divided by zero, or the lowest one by -1");
}

}  // namespace reprise
