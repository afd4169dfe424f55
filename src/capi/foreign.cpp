#include "capi/handles.h"
#include "graph/limits.h"

using namespace reprise;

namespace {

// One past a limit is enough to refuse it.
std::string code_of_kernel(const void* code, size_t bytes) {
  const std::span given =
      required(static_cast<const char*>(code), std::min(bytes, limits::kForeignBytes + 1), "code");
  return {given.begin(), given.end()};
}

ForeignParam declared_param(const rp_foreign_spec& spec) {
  const auto kind = checked_enum<ForeignKind>(spec.kind, RP_FOREIGN_CONSTANT, "an rp_foreign_kind");
  return {kind,
          kind == ForeignKind::kStruct ? Type::kU8 : checked_element_type(spec.type),
          spec.name != nullptr ? spec.name : "",
          spec.offset,
          spec.alignment,
          spec.optional,
          spec.strided};
}

ForeignSource declared_source(std::string code, const char* name, const rp_foreign_spec* specs,
                              size_t spec_count, const rp_foreign_options& options) {
  ForeignSource source{std::move(code), &required(name, "name")};
  source.may_overlap = options.may_overlap;
  const size_t most = limits::kForeignParams + limits::kKernelParams + 1;
  for (const rp_foreign_spec& spec : required(specs, std::min(spec_count, most), "specs")) {
    if (spec.kind == RP_FOREIGN_BY_VALUE) {
      source.structs.push_back(
          {static_cast<uint32_t>(source.params.size()), spec.member_count, spec.bytes});
    } else {
      source.params.push_back(declared_param(spec));
    }
  }
  return source;
}

}  // namespace

rp_status rp_kernel_create_foreign(rp_device* device, const void* code, size_t code_bytes,
                                   const char* name, const rp_foreign_param* params,
                                   size_t param_count, rp_kernel** kernel) {
  clear(kernel);
  return guarded([&] {
    rp_kernel*& result = required(kernel, "kernel");
    ForeignSource source{code_of_kernel(code, code_bytes), &required(name, "name")};
    for (const rp_foreign_param& param :
         required(params, std::min(param_count, limits::kKernelParams + 1), "params")) {
      source.params.push_back(declared_param({param.kind, param.type}));
    }
    result = new rp_kernel{create_foreign_kernel(required(device, "device"), std::move(source))};
  });
}

rp_status rp_kernel_declare_foreign(rp_device* device, const void* code, size_t code_bytes,
                                    const char* name, const rp_foreign_spec* specs,
                                    size_t spec_count, const rp_foreign_options* options,
                                    rp_kernel** kernel) {
  clear(kernel);
  return guarded([&] {
    rp_kernel*& result = required(kernel, "kernel");
    const rp_foreign_options chosen = read_options(options);
    if (chosen.compiler_option_count > 0) {
      fail(RP_ERROR_ARGUMENT, "code that is compiled already takes no compiler options");
    }
    result = new rp_kernel{create_foreign_kernel(
        required(device, "device"),
        declared_source(code_of_kernel(code, code_bytes), name, specs, spec_count, chosen))};
  });
}

rp_status rp_kernel_create_cuda(rp_device* device, const char* source, const char* name,
                                const rp_foreign_spec* specs, size_t spec_count,
                                const rp_foreign_options* options, rp_kernel** kernel) {
  clear(kernel);
  return guarded([&] {
    rp_kernel*& result = required(kernel, "kernel");
    const rp_foreign_options chosen = read_options(options);
    const size_t length = strnlen(&required(source, "source"), limits::kSourceBytes + 1);
    if (length > limits::kSourceBytes) {
      fail(RP_ERROR_LIMIT, "a kernel's source has at most ", limits::kSourceBytes, " bytes");
    }
    std::vector<std::string> flags;
    for (const char* flag :
         required(chosen.compiler_options, chosen.compiler_option_count, "compiler_options")) {
      flags.emplace_back(&required(flag, "a compiler option"));
    }
    result = new rp_kernel{create_cuda_kernel(
        required(device, "device"),
        declared_source({source, length}, name, specs, spec_count, chosen), std::move(flags))};
  });
}

rp_status rp_launch_foreign(rp_stream* stream, rp_kernel* kernel, const rp_value* args,
                            size_t arg_count, const rp_foreign_launch_options* options) {
  if (args != nullptr) clear_results({args, arg_count});
  return on_stream(stream, [&](Stream& self) {
    const AnyKernel& launched = required(kernel, "kernel").kernel;
    if (!std::holds_alternative<std::shared_ptr<const ForeignKernel>>(launched)) {
      fail(RP_ERROR_ARGUMENT, name_of(launched), " is not a foreign kernel; use rp_launch");
    }
    Arguments all = launch_arguments(launched, args, arg_count);
    const rp_foreign_launch_options chosen = read_options(options);
    all.push_back(optional_size(chosen.width, "the width"));
    for (const rp_size* size : chosen.grid) all.push_back(optional_size(size, "the grid"));
    for (const rp_size* size : chosen.block) all.push_back(optional_size(size, "the block"));
    all.push_back(optional_size(chosen.shared_bytes, "shared_bytes"));
    issue_op(self, launch_of(launched), all);
  });
}
