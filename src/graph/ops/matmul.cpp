#include "graph/ops/matmul.h"

#include "graph/ops/kernel_operands.h"

namespace reprise::matmul {
namespace {

constexpr const char* kAccesses = "wrrr";

// As in "x has shape (2, 3) but y has shape (4, 5), and 3 does not match 4".
Failure disagreement(const Sizes& sizes, const std::string& first, const Extents& first_shape,
                     const std::string& second, const Extents& second_shape) {
  Failure failure(RP_ERROR_GUARD, first, " has shape ");
  sizes.show_shape(first_shape, failure);
  failure.add(" but ", second, " has shape ");
  sizes.show_shape(second_shape, failure);
  failure.add(", and ", Blank::kFirst, " does not match ", Blank::kSecond);
  return failure;
}

Extents result_shape(Declaration& op, const Operand& a, const Operand& b) {
  const Extents left = extents_of(a, op.sizes());
  const Extents right = extents_of(b, op.sizes());
  if (left.empty() || right.empty()) {
    op.fail(RP_ERROR_TYPE, op.name(left.empty() ? a : b), " has no axes, and needs at least one");
  }
  const auto wording = [&] {
    return disagreement(op.sizes(), op.name(a), left, op.name(b), right);
  };
  op.require(SizeOp::kRequireEq, left.back(), extent_from_end(right, right.size() > 1 ? 2 : 1),
             wording);

  Extents shape;
  for (size_t back = std::max(left.size(), right.size()); back > 2; --back) {
    shape.push_back(op.apply({SizeOp::kBroadcast}, extent_from_end(left, back),
                             extent_from_end(right, back), wording));
  }
  if (left.size() > 1) shape.push_back(extent_from_end(left, 2));
  if (right.size() > 1) shape.push_back(right.back());
  return shape;
}

void require_against(Declaration& op, SizeOp guard, const Operand& buffer, const Extents& shape) {
  const Extents own = extents_of(buffer, op.sizes());
  for (size_t back = 1; back <= std::max(own.size(), shape.size()); ++back) {
    op.require(guard, extent_from_end(own, back), extent_from_end(shape, back), [&] {
      return disagreement(op.sizes(), op.name(buffer), own, "the product", shape);
    });
  }
}

// Returns the destination, which it makes if that is asked for.
Operand declare_result(Declaration& op) {
  const Operand a = op.buffer(kA, "the first factor");
  if (!is_float(a.type)) {
    op.fail(RP_ERROR_TYPE, "multiplies f16, bf16, f32 or f64, but ", op.name(a), " holds ",
            name_of(a.type));
  }
  const Extents shape = result_shape(op, a, op.buffer(kB, "the second factor", a.type));
  if (op.kind(kBias) != Kind::kAbsent) {
    require_against(op, SizeOp::kRequireFits, op.buffer(kBias, "the bias", a.type), shape);
  }
  if (op.kind(kOut) == Kind::kNew) return op.new_buffer(a.type, shape);
  const Operand out = op.buffer(kOut, "the destination", a.type);
  require_against(op, SizeOp::kRequireEq, out, shape);
  return out;
}

bool has_form(const CallSite& site) {
  return site.accesses == kAccesses && site.takes_strides && !site.may_overlap &&
         site.attributes->size() == 1 && (site.attributes->front() & ~kAllFlags) == 0;
}

}  // namespace

// The sites are immortal, so that threads share no count of references.
std::shared_ptr<CallSite> site_for(Type type, int flags) {
  static auto& sites = *[] {
    auto* made = new std::array<std::array<CallSite, kAllFlags + 1>, 2>;
    for (const bool is_f64 : {false, true}) {
      for (char each = 0; each <= kAllFlags; ++each) {
        (*made)[is_f64][each] = {
            .name = kCallName,
            .version = kVersion,
            .accesses = kAccesses,
            .attributes = std::make_shared<const std::string>(1, each),
            .takes_strides = true,
            .needs = absl::StrCat(is_f64 ? "OpenBLAS" : "oneDNN", " on the CPU, cuBLASLt on CUDA")};
      }
    }
    return made;
  }();
  return {std::shared_ptr<void>(), &sites[type == Type::kF64][flags]};
}

void declare(const CallSite& site, Declaration& op) {
  if (!has_form(site) || op.kind(kArgs) != Kind::kAbsent) {
    op.fail(RP_ERROR_ARGUMENT, "does not have the form that rp_matmul gives it");
  }
  const Operand out = declare_result(op);
  for (int arg = 0; arg < kArgs; ++arg) {
    Operand operand = arg == kOut ? out : op.argument(arg);
    if (!operand.is_buffer()) {
      op.use(operand);
      continue;
    }
    operand.takes_strides = true;
    op.use(operand, arg == kOut ? Access::kWrite : Access::kRead);
  }
  require_no_races(op);
}

}  // namespace reprise::matmul
