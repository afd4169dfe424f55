#include "random/shaped/program.h"

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace rp::test::shaped {
namespace {

constexpr const char* kCodeNames[] = {
    "reverse",  "tail",    "every other", "first few",    "last few", "last",      "chosen",
    "add axis", "permute", "ravel",       "reshape like", "fold",     "flat tail", "mix",
    "update",   "number",  "mirror",      "stamp",        "sweep",    "copy",      "fill",
    "reduce",   "scan",    "sort",        "constant",     "nested",   "repeat",    "if"};
static_assert(std::size(kCodeNames) == Step::kCodeCount);

std::string listed(const auto& numbers) { return "[" + absl::StrJoin(numbers, " ") + "]"; }

bool has_reshape(const Block& block) {
  return std::ranges::any_of(block.steps, [](const Step& step) {
    return (step.code >= Step::kRavel && step.code <= Step::kFlatTail) ||
           (step.nested != nullptr && step.nested->reshapes()) ||
           std::ranges::any_of(step.blocks, has_reshape);
  });
}

// `next` is the number of the first step's result.
void add_listing(const Block& block, size_t next, const std::string& indent, std::string& text) {
  for (const Step& step : block.steps) {
    absl::StrAppend(&text, indent, next, ": ", kCodeNames[step.code], " x=", step.x, " y=", step.y,
                    " out=", step.out, " axis=", step.axis, " count=", step.count,
                    " order=", listed(step.order), " state=", listed(step.state), "\n");
    if (step.code == Step::kConstant) absl::StrAppend(&text, indent, describe({step.constant}));
    size_t results = 1;
    if (step.nested != nullptr) {
      add_listing(step.nested->block, step.state.size(), indent + "  ", text);
      results = step.nested->block.results.size();
    }
    for (const Block& inner : step.blocks) {
      add_listing(inner, next + step.state.size(), indent + "  ", text);
      results = inner.results.size();
    }
    next += results;
  }
  absl::StrAppend(&text, indent, "gives ", listed(block.results), "\n");
}

}  // namespace

bool Program::reshapes() const { return has_reshape(block); }

std::string describe(const Program& program) {
  std::string text = absl::StrCat(rp_type_name(program.type), ", on ", describe(program.sample));
  add_listing(program.block, program.sample.size(), "", text);
  return text;
}

std::string describe(const Tensors& inputs) {
  std::string text;
  for (const Tensor& input : inputs) {
    absl::StrAppend(&text, listed(input.shape), input.is_contiguous ? " " : " strided ");
  }
  return text + "\n";
}

}  // namespace rp::test::shaped
