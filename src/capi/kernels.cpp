#include "capi/handles.h"
#include "graph/limits.h"

using namespace reprise;

rp_status rp_kernel_create(rp_device* device, const char* source, const char* name,
                           const rp_kernel_options* options, rp_kernel** kernel) {
  clear(kernel);
  return guarded([&] {
    rp_kernel*& result = required(kernel, "kernel");
    const rp_kernel_options chosen = read_options(options);
    // One byte past the limit is enough to refuse it.
    const size_t length = strnlen(&required(source, "source"), limits::kSourceBytes + 1);
    KernelSource checked({source, length}, &required(name, "name"), chosen.fast_math,
                         chosen.unchecked);
    result =
        new rp_kernel{create_kernel(required(device, "device").compiler(), std::move(checked))};
  });
}

void rp_kernel_destroy(rp_kernel* kernel) {
  if (kernel != nullptr) DirectPlans::forget(base_of(kernel->kernel));
  delete kernel;
}

size_t rp_kernel_param_count(const rp_kernel* kernel) {
  return kernel != nullptr ? base_of(kernel->kernel).arguments().size() : 0;
}

rp_status rp_kernel_param(const rp_kernel* kernel, size_t index, rp_param_info* info) {
  return guarded([&] {
    const Param& param =
        item(base_of(required(kernel, "kernel").kernel).arguments(), index, "parameters");
    auto kind = static_cast<rp_param_kind>(param.kind);
    if (param.rank > 0) kind = kind == RP_PARAM_SPAN ? RP_PARAM_VIEW : RP_PARAM_MUTABLE_VIEW;
    Type type = param.type;
    if (const auto* own = std::get_if<std::shared_ptr<const Kernel>>(&kernel->kernel)) {
      const Item& held = (*own)->element(index).item;
      if (kind == RP_PARAM_STRUCT && held.rank > 0) kind = RP_PARAM_VALUE;
      if (kind != RP_PARAM_STRUCT) type = held.type;
    }
    write_info(info, "info",
               {0, kind, static_cast<rp_type>(type), param.rank,
                base_of(kernel->kernel).argument_name(index).c_str()});
  });
}
