// The kernel table of one instruction set.
#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/simd/columns.h"
#include "backends/cpu/primitives/simd/compress.h"
#include "backends/cpu/primitives/simd/convert.h"
#include "backends/cpu/primitives/simd/fill.h"
#include "backends/cpu/primitives/simd/mkperm.h"
#include "backends/cpu/primitives/simd/operators.h"
#include "backends/cpu/primitives/simd/reduce.h"
#include "backends/cpu/primitives/simd/scan.h"
#include "backends/cpu/primitives/simd/sort.h"

namespace reprise::cpu::REPRISE_ISA {
namespace {

template <class Op>
constexpr OperatorKernels kLoops = {
    .reduce_blocks = reduce_blocks<Op>,
    .reduce_tile = reduce_tile<Op>,
    .scan_blocks = Scan<Op>::blocks,
    .scan_chunk = Scan<Op>::chunk,
    .chunk_total = Scan<Op>::kOrderMatters ? nullptr : Scan<Op>::total,
    .apply_carry = Scan<Op>::kOrderMatters ? Scan<Op>::apply_carry : nullptr,
    .reduce_rows = reduce_rows<Op>,
    .scan_rows = scan_rows<Op>,
    .combine = Scan<Op>::combine,
    .identity = Scan<Op>::to_carry(Op::kIdentity),
};

// In the order of Operator. Only min and max give other bits if the type is signed.
template <class T, class U = std::make_unsigned_t<T>, class Sum = Add<U>>
constexpr OperatorTable kIntegers = {
    {kLoops<Sum>, kLoops<Mul<U>>, kLoops<Min<T>>, kLoops<Max<T>>, kLoops<And<U>>, kLoops<Or<U>>}};

template <class T>
constexpr OperatorTable kFloats = {
    {kLoops<Add<T>>, kLoops<Mul<T>>, kLoops<OnFloats<Min, T, false>>,
     kLoops<OnFloats<Max, T, false>>},
    {kLoops<OnFloats<Min, T, true>>, kLoops<OnFloats<Max, T, true>>}};

constexpr OperatorTable kBools = {{{}, {}, {}, {}, kLoops<OnBools<And>>, kLoops<OnBools<Or>>}};

consteval Kernels make_kernels() {
  Kernels table = {.exact_sum = exact_sum,
                   .magnitude = magnitude,
                   .count_true = count_true,
                   .list_true = list_true,
                   .count_keys = count_keys,
                   .scatter_keys = scatter_keys,
                   .scatter_lines = scatter_lines,
                   .flush_lines = flush_lines,
                   .sort_32 = sort_kernels<uint32_t>(),
                   .sort_64 = sort_kernels<uint64_t>(),
                   .fill = fill};
  table.by_type[static_cast<int>(Type::kBool)] = kBools;
  table.by_type[static_cast<int>(Type::kI32)] = kIntegers<int32_t, uint32_t, SignedAdd>;
  table.by_type[static_cast<int>(Type::kU32)] = kIntegers<uint32_t>;
  table.by_type[static_cast<int>(Type::kI64)] = kIntegers<int64_t>;
  table.by_type[static_cast<int>(Type::kU64)] = kIntegers<uint64_t>;
  table.by_type[static_cast<int>(Type::kF32)] = kFloats<float>;
  table.by_type[static_cast<int>(Type::kF64)] = kFloats<double>;
  add_conversions(table);
  return table;
}

}  // namespace

extern constinit const Kernels kKernels = make_kernels();

}  // namespace reprise::cpu::REPRISE_ISA
