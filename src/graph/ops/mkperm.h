#pragma once

#include "graph/declaration.h"
#include "graph/limits.h"

namespace reprise {

struct Mkperm {
  static constexpr const char* kName = "mkperm";
  static constexpr uint8_t kTag = 39;
  static constexpr Role kRoles[] = {{"the permutation", Role::kDestination},
                                    {"the offsets", Role::kDestination},
                                    {"the key buffer"},
                                    {"the bucket count"}};
  enum { kPermutation, kOffsets, kKeys, kBuckets };  // Arguments and operands.

  void declare(Declaration& op) const {
    op.expect_args(4);
    const Operand keys = op.buffer(kKeys, "the keys");
    if (!is_integer(keys.type)) {
      op.fail(RP_ERROR_TYPE, "keys are integers but ", op.name(keys), " holds ",
              name_of(keys.type));
    }
    op.require_width_at_most(keys, limits::kIndexedWidth);
    const ExprId buckets = op.size(kBuckets, "the bucket count");
    op.require_not_negative(buckets, "the bucket count");
    op.require(SizeOp::kRequireLe, buckets, op.constant(limits::kBuckets), [&] {
      return Failure(RP_ERROR_LIMIT, "the bucket count is ", Blank::kFirst, " but the limit is ",
                     Blank::kSecond);
    });
    const Operand permutation =
        op.destination(kPermutation, "the permutation", Type::kU32, keys.size);
    const Operand offsets =
        op.destination(kOffsets, "the offsets", Type::kU32, op.apply(SizeOp::kAdd, buckets, kOne));
    op.require_apart(permutation, keys);
    op.require_apart(offsets, keys);
    op.require_apart(permutation, offsets);
    op.use(permutation, Access::kWrite);
    op.use(offsets, Access::kWrite);
    op.use(keys, Access::kRead);
    op.use_size(buckets);
    op.declared.needs_workspace = true;
    op.may_fail(Failure(RP_ERROR_DATA, op.name(keys), " holds the key ", Blank::kFirst,
                        " but the bucket count is ", Blank::kSecond)
                    .showing(is_signed_integer(keys.type) ? Type::kI64 : Type::kU64));
  }

  void settle(const Placement& at) { key_type = at.operands[kKeys].type; }

  // Settled.
  Type key_type{};
};

}  // namespace reprise
