#include "backends/cuda/foreign.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <absl/container/inlined_vector.h>
#include <absl/strings/match.h>

#include "backends/cuda/cubin.h"
#include "backends/cuda/foreign_check.h"
#include "graph/foreign_evidence.h"
#include "graph/plain_names.h"

namespace reprise::cuda {
namespace {

// The same on every supported GPU.
constexpr u32 kMostBlocks[] = {INT32_MAX, 65535, 65535};
constexpr int64_t kMostThreads[] = {1024, 1024, 64};

// Sets the image's entry, or leaves it to the driver to say why no kernel could be read.
void find_entry(const std::vector<std::string>& kernels, Image& image) {
  if (kernels.empty()) return;
  const std::string lack = absl::StrCat("the code has no kernel \"", image.entry, "\"");
  image.entry = kernels[find_symbol(kernels, image.entry, lack)];
}

// The variables are the module's. Those that the kernel may read must get a value from somewhere.
void find_constants(const ForeignSource& source, std::span<const ConstantVariable> variables,
                    Image& image) {
  std::vector<std::string> symbols;
  for (const ConstantVariable& variable : variables) symbols.push_back(variable.symbol);
  for (size_t i = 0; i < source.params.size(); ++i) {
    const ForeignParam& param = source.params[i];
    if (!param.is_constant()) continue;
    const ConstantVariable& variable = variables[find_symbol(
        symbols, param.name, "the code has no __constant__ variable named " + param.name)];
    if (variable.bytes == 0 || variable.bytes % size_of(param.type) != 0) {
      refuse_parameter(source, i, variable.bytes, " bytes long but is declared as ",
                       name_of(param.type));
    }
    if (std::ranges::count(image.constants, variable.symbol) > 0) {
      refuse_parameter(source, i, "declared twice");
    }
    image.findings[i].bytes = variable.bytes;
    image.constants.push_back(variable.symbol);
  }
  for (const ConstantVariable& variable : variables) {
    if (!variable.may_be_read || variable.has_value ||
        std::ranges::count(image.constants, variable.symbol) > 0) {
      continue;
    }
    fail(RP_ERROR_TYPE, source.name, image.ptx.empty() ? " may read" : " reads",
         " the __constant__ variable ", PlainName(variable.symbol).text(),
         ", which nothing sets; declare it as a constant, after the parameters");
  }
}

}  // namespace

Image foreign_image(const ForeignSource& source) {
  const std::string& code = source.code;
  Image image{.entry = source.symbol.empty() ? source.name : source.symbol};
  if (code.starts_with(ELFMAG)) {
    image.cubin = code;
  } else if (absl::StrContains(code.c_str(), ".version") && absl::StrContains(code, ".target")) {
    image.ptx = code;
  } else {
    fail(RP_ERROR_COMPILE, "CUDA takes PTX or a cubin, and the code of ", source.name,
         " is neither");
  }
  if (std::ranges::any_of(source.params, &ForeignParam::splits_width)) {
    fail(RP_ERROR_ARGUMENT, "a CUDA kernel finds its own index, so it can only take the width");
  }
  image.parameter_bytes.emplace();
  for (const ForeignGroup& group : source.groups()) image.parameter_bytes->push_back(group.bytes);

  const ptx::Module module = ptx::parse(image.ptx);
  Symbols symbols =
      image.cubin.empty() ? Symbols{module.kernels(), module.constants} : read_cubin(code);
  find_entry(symbols.kernels, image);
  if (image.cubin.empty()) {
    const HashSet<ptx::Word> named = module.names_in(image.entry);
    for (ConstantVariable& each : symbols.constants) each.may_be_read = named.contains(each.symbol);
    // The driver leaves there what a grid's barrier needs, and without it the kernel traps.
    if (named.contains("%envreg1")) {
      fail(RP_ERROR_COMPILE, source.name, " synchronises its whole grid, which needs a ",
           "cooperative launch; split it in two, or launch it from a call");
    }
  }
  image.findings = check_foreign_code(source, image.entry, module);
  find_constants(source, symbols.constants, image);
  return image;
}

void admit_foreign(CudaCode& code, const Image& image, int shared_limit) {
  CUfunction function = code.entry.handle;
  const std::vector<uint32_t>& declared = *image.parameter_bytes;
  const std::string name = PlainName(image.entry).text();
  size_t count = 0;
  for (;; ++count) {
    size_t offset = 0;
    size_t bytes = 0;
    const CUresult result = driver().cuFuncGetParamInfo(function, count, &offset, &bytes);
    if (result == CUDA_ERROR_INVALID_VALUE) break;
    cuda::check(result, "cuFuncGetParamInfo");
    if (count < declared.size() && bytes != declared[count]) {
      fail(RP_ERROR_TYPE, "parameter ", count, " of ", name, " has ", bytes,
           " bytes but is declared with ", declared[count],
           bytes > sizeof(int64_t) ? "; it is a struct, so declare its members" : "");
    }
    code.parameters.emplace_back(offset, bytes);
  }
  if (count != declared.size()) {
    fail(RP_ERROR_TYPE, name, " has ", count, " parameters but ", declared.size(), " are declared");
  }
  code.found = image.findings;
  int static_bytes = 0;
  RP_CUDA(cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  code.most_shared_bytes = shared_limit - static_bytes;
  RP_CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          code.most_shared_bytes);

  bool has_cluster = false;
  for (int axis = 0; axis < 3; ++axis) {
    int blocks = 0;
    const auto attribute =
        static_cast<CUfunction_attribute>(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis);
    RP_CUDA(cuFuncGetAttribute, &blocks, attribute, function);
    code.cluster[axis] = std::max(blocks, 1);
    has_cluster |= blocks > 0;
  }
  int needs_cluster = 0;
  RP_CUDA(cuFuncGetAttribute, &needs_cluster, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, function);
  if (needs_cluster != 0 && !has_cluster) {
    fail(RP_ERROR_COMPILE, name, " must be launched in clusters but does not say of what size; ",
         "give that in its __cluster_dims__");
  }
}

ForeignCall::ForeignCall(const CudaCode& code, const Program& program, const Step& step)
    : code_(code), program_(program), kernel_(*std::get<ForeignLaunch>(step.op).kernel) {
  for (const Arg& size : std::span(step.args).last(Geometry::kCount)) cells_.push_back(size.value);
  const std::vector<ForeignParam>& params = kernel_.source().params;
  auto port = step.args.begin();
  for (const ForeignParam& param : params) {
    if (param.is_constant()) {
      constants_.push_back({*port++, param.type});
    } else {
      cells_.push_back(param.takes_argument() ? port++->value : Cell{cells_[Geometry::kWidth]});
    }
  }
  const std::vector<ForeignGroup> groups = kernel_.source().groups();
  const auto bytes = [](const auto& parameter) -> uint32_t { return parameter.second; };
  if (!std::ranges::equal(groups, code.parameters, {}, &ForeignGroup::bytes, bytes) ||
      constants_.size() != (code.copies != nullptr ? code.copies->constant_count() : 0)) {
    fail(RP_ERROR_FORMAT, "the stored code of ", kernel_.name(), " has other parameters");
  }
  for (size_t k = 0; k < groups.size(); ++k) {
    for (uint32_t i = groups[k].first; i < groups[k].end(); ++i) {
      places_.push_back({cells_[Geometry::kCount + i],
                         static_cast<u16>(code.parameters[k].first + params[i].offset),
                         static_cast<u16>(params[i].bytes())});
    }
    parameter_bytes_ = code.parameters[k].first + groups[k].bytes;
  }
}

CUfunction ForeignCall::prepare(const ModuleOwner& owner, const ConstantSetter& setter) const {
  if (constants_.empty()) return code_.entry.handle;
  return code_.copies->set_constants(owner, constants_, setter);
}

bool ForeignCall::is_counted(uint32_t first, uint32_t end) const {
  return std::any_of(&cells_[first], &cells_[end],
                     [&](Cell cell) { return cell >= program_.first_counted_cell; });
}

GridRule ForeignCall::rule(uint32_t axis) const {
  const bool is_free = axis == 0 && program_.initial_frame[cells_[Geometry::kGridIsFree]] != 0;
  return {cells_[Geometry::kGrid + axis], kMostBlocks[axis], code_.cluster[axis],
          is_free && code_.cluster[axis] > 1};
}

Failure ForeignCall::grid_failure(GridFailure kind, uint32_t axis) const {
  const bool is_limit = kind == kGridTooLarge;
  return Failure(is_limit ? RP_ERROR_LIMIT : RP_ERROR_GUARD, "launch ", kernel_.name(), ": grid[",
                 axis, "] is ", Blank::kFirst,
                 is_limit ? " but the limit is " : " but must be a multiple of its cluster, ",
                 is_limit ? kMostBlocks[axis] : code_.cluster[axis]);
}

void ForeignCall::add_failures(std::vector<Failure>& failures, size_t first_number) {
  first_failure_ = static_cast<uint32_t>(first_number + failures.size());
  for (uint32_t axis = 0; axis < 3; ++axis) {
    for (const GridFailure kind : {kGridTooLarge, kGridNotInClusters})
      failures.push_back(grid_failure(kind, axis));
  }
}

void ForeignCall::check(const int64_t* frame, bool has_counts) const {
  for (uint32_t axis = 0; axis < 3 && (has_counts || !has_counted_grid()); ++axis) {
    const int64_t wanted = frame[cells_[Geometry::kGrid + axis]];
    const GridFailure failure = rule(axis).judge(wanted);
    if (failure != kNoGridFailure) throw grid_failure(failure, axis).error(wanted, 0);
  }
  if (!has_counts && has_counted_block()) return;
  const auto require = [&](int64_t value, int64_t most, const auto&... role) {
    if (value <= most) return;
    fail(RP_ERROR_LIMIT, "launch ", kernel_.name(), ": ", role..., " is ", value,
         " but the limit is ", most);
  };
  int64_t threads = 1;
  for (uint32_t axis = 0; axis < 3; ++axis) {
    const int64_t block = frame[cells_[Geometry::kBlock + axis]];
    require(block, kMostThreads[axis], "block[", axis, "]");
    threads *= block;
  }
  require(threads, code_.entry.threads, "the number of threads in a block");
  require(frame[cells_[Geometry::kSharedBytes]], code_.most_shared_bytes, "shared_bytes");
}

ForeignCall::Grid ForeignCall::grid(const int64_t* frame) const {
  Grid blocks{};
  for (uint32_t axis = 0; axis < 3; ++axis) {
    blocks[axis] = static_cast<unsigned>(rule(axis).blocks(frame[cells_[Geometry::kGrid + axis]]));
  }
  return blocks;
}

SteeredNode ForeignCall::steered(uint32_t step, std::vector<SteeredParameter>& parameters) const {
  const auto first = static_cast<u32>(parameters.size());
  for (const SteeredParameter& place : places_) {
    if (place.cell >= program_.constant_cells) parameters.push_back(place);
  }
  return {0,
          device_step(step),
          first_failure_,
          {rule(0), rule(1), rule(2)},
          first,
          static_cast<u32>(parameters.size()) - first};
}

bool ForeignCall::is_empty(const int64_t* frame) const {
  return std::ranges::any_of(std::span(cells_).subspan(Geometry::kGrid, 3),
                             [&](Cell extent) { return frame[extent] == 0; });
}

void ForeignCall::visit(CUfunction function, const int64_t* frame, Grid grid,
                        CallVisitor visit) const {
  absl::InlinedVector<char, 512> bytes(parameter_bytes_);
  // A cell's leading bytes are its value in any narrower type.
  for (const SteeredParameter& place : places_) {
    std::memcpy(bytes.data() + place.offset, frame + place.cell, place.bytes);
  }
  std::array<void*, limits::kKernelParams> parameters{};
  for (size_t i = 0; i < code_.parameters.size(); ++i) {
    parameters[i] = bytes.data() + code_.parameters[i].first;
  }
  const auto size = [&](uint32_t index) { return static_cast<unsigned>(frame[cells_[index]]); };
  visit({function, grid[0], grid[1], grid[2], size(Geometry::kBlock), size(Geometry::kBlock + 1),
         size(Geometry::kBlock + 2), size(Geometry::kSharedBytes), parameters.data()});
}

}  // namespace reprise::cuda
