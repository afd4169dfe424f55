// Loads, stores and atomics. Memory is sequentially consistent, so fences and hints do nothing.
#include <cstring>

#include "base/error.h"
#include "ptx/access.h"
#include "ptx/half.h"

namespace reprise::sim {
namespace {

using U64 = uint64_t;

// The mode of a load or store is its `Access`.
template <class T>
void load(Warp& warp, const Instruction& instruction, Mask mask) {
  Pointers pointers;
  locate(warp, instruction, mask, static_cast<Access>(instruction.mode), pointers);
  for (int k = 0; k < instruction.count; ++k) {
    fill_lanes(warp.write(instruction.out[k]), mask, [&](int lane) {
      T value;
      std::memcpy(&value, pointers[lane] + k * sizeof(T), sizeof(T));
      return to_bits(value);
    });
  }
}

template <class T>
void store(Warp& warp, const Instruction& instruction, Mask mask) {
  Pointers pointers;
  locate(warp, instruction, mask, static_cast<Access>(instruction.mode), pointers);
  for (int k = 0; k < instruction.count; ++k) {
    const Lanes& values = warp.read(instruction.in[k]);
    for_each_lane(mask, [&](int lane) {
      const T value = values[lane];
      std::memcpy(pointers[lane] + k * sizeof(T), &value, sizeof(T));
    });
  }
}

enum Atomic : uint8_t {
  kAdd,
  kMin,
  kMax,
  kInc,
  kDec,
  kAnd,
  kOr,
  kXor,
  kExchange,
  kCompareSwap,
  kAddBfloat16,
  kAddHalfPairs,
  kAddBfloat16Pairs
};

U64 add_floats(const Instruction& i, U64 a, U64 b) {
  if (i.type.bits == 64) return to_bits(from_bits<double>(a) + from_bits<double>(b));
  if (i.type.bits == 16) return to_bits(static_cast<Half>(from_bits<Half>(a) + from_bits<Half>(b)));
  const float x = from_bits<float>(a);
  const float y = from_bits<float>(b);
  // In global memory, single precision atomics flush subnormals.
  return to_bits(i.space == Space::kShared ? x + y : flushed(flushed(x) + flushed(y)));
}

U64 add_halves(U64 a, U64 b, bool is_bfloat16) {
  return to_16_bits(from_16_bits(a, is_bfloat16) + from_16_bits(b, is_bfloat16), is_bfloat16);
}

U64 add_pairs(U64 a, U64 b, bool is_bfloat16) {
  return add_halves(a, b, is_bfloat16) | add_halves(a >> 16, b >> 16, is_bfloat16) << 16;
}

U64 updated(const Instruction& i, U64 old, U64 b, U64 c) {
  switch (i.mode) {
    case kAdd: return i.type.is_float() ? add_floats(i, old, b) : old + b;
    case kAddBfloat16: return add_halves(old, b, true);
    case kAddHalfPairs: return add_pairs(old, b, false);
    case kAddBfloat16Pairs: return add_pairs(old, b, true);
    case kMin: return is_less(b, old, i.type) ? b : old;
    case kMax: return is_less(old, b, i.type) ? b : old;
    case kInc: return is_less(old, b, i.type) ? old + 1 : 0;
    case kDec: return old == 0 || is_less(b, old, i.type) ? b : old - 1;
    case kAnd: return old & b;
    case kOr: return old | b;
    case kXor: return old ^ b;
    case kExchange: return b;
    default: return extend(old, i.type) == extend(b, i.type) ? c : old;
  }
}

// Lanes take turns from a varying start, since CUDA promises no order among them.
void atomic(Warp& warp, const Instruction& instruction, Mask mask) {
  Pointers pointers;
  locate(warp, instruction, mask, Access::kAtomic, pointers);
  const auto apply = [&](int lane) {
    const unsigned bytes = instruction.type.bytes();
    for (int k = 0; k < instruction.count; ++k) {
      U64 old = 0;
      std::memcpy(&old, pointers[lane] + k * bytes, bytes);
      const U64 value = updated(instruction, old, warp.read(instruction.in[k])[lane],
                                warp.read(instruction.in[1])[lane]);
      std::memcpy(pointers[lane] + k * bytes, &value, bytes);
      warp.write(instruction.out[k])[lane] = old;
    }
  };
  const Mask first = kAllLanes << warp.block().steps % kWarpSize;
  for_each_lane(mask & first, apply);
  for_each_lane(mask & ~first, apply);
}

// The copy is done at once. Its first source is the global address, and its second is how many
// bytes to read. The rest become 0.
void copy_to_shared(Warp& warp, const Instruction& instruction, Mask mask) {
  Pointers pointers;
  locate(warp, instruction, mask, Access::kWrite, pointers);
  for_each_lane(mask, [&](int lane) {
    const U64 from = warp.read(instruction.in[0])[lane];
    const auto bytes = static_cast<uint32_t>(warp.read(instruction.in[1])[lane]);
    require(bytes == 0 || bytes == instruction.count,
            "cp.async of part of its size is not simulated");
    std::memset(pointers[lane], 0, instruction.count);
    if (bytes == 0) return;
    std::memcpy(pointers[lane], locate(warp, lane, Space::kGlobal, from, bytes, Access::kRead),
                bytes);
  });
}

void do_nothing(Warp&, const Instruction&, Mask) {}

// After the other arguments.
void take_cache_policy(Statement& s) {
  if (!s.take("L2::cache_hint")) return;
  s.check(s.target >= 80);
  s.source(s.take_argument(), {});
}

// Takes the memory order and scope, and says whether the access is meant to be shared.
bool take_ordering(Statement& s) {
  s.take("weak");
  s.take_any({"cta", "gpu", "sys", "gl"});
  return s.take_any({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"}) >= 0;
}

// The elements of a load's destination or a store's source.
std::vector<Argument> take_elements(Statement& s) {
  const Argument& argument = s.take_argument();
  std::vector<Argument> elements =
      argument.kind == Argument::kList ? argument.items : std::vector{argument};
  s.check(elements.size() == s.instruction.count);
  return elements;
}

void take_results(Statement& s) {
  int k = 0;
  for (const Argument& element : take_elements(s)) s.instruction.out[k++] = s.destination(element);
}

void take_values(Statement& s) {
  int k = 0;
  for (const Argument& element : take_elements(s)) {
    s.instruction.in[k++] = s.source(element, s.instruction.type);
  }
}

void take_transfer_modifiers(Statement& s, Access plain) {
  Instruction& instruction = s.instruction;
  instruction.type = s.take_type();
  instruction.count = 1 << (s.take_any({"v2", "v4"}) + 1);
  s.check(!instruction.type.is_predicate() && instruction.type.bytes() * instruction.count <= 16);
  const bool is_atomic = take_ordering(s);
  instruction.mode = static_cast<uint8_t>(is_atomic ? Access::kAtomic : plain);
  if (is_atomic) instruction.flow = Flow::kPause;
  s.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  s.take_any({"L1::evict_normal", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  s.take_any({"L2::64B", "L2::128B", "L2::256B"});
}

void decode_load(Statement& s) {
  Instruction& instruction = s.instruction;
  take_transfer_modifiers(s, Access::kRead);
  s.take("nc");
  take_results(s);
  take_address(s);
  take_cache_policy(s);
  constexpr Handler kLoads[2][4] = {{load<uint8_t>, load<uint16_t>, load<uint32_t>, load<U64>},
                                    {load<int8_t>, load<int16_t>, load<int32_t>, load<U64>}};
  instruction.run =
      kLoads[instruction.type.is_signed()][std::countr_zero(instruction.type.bytes())];
}

void decode_store(Statement& s) {
  Instruction& instruction = s.instruction;
  take_transfer_modifiers(s, Access::kWrite);
  s.check(!s.take("const"));
  take_address(s);
  take_values(s);
  take_cache_policy(s);
  constexpr Handler kStores[] = {store<uint8_t>, store<uint16_t>, store<uint32_t>, store<U64>};
  instruction.run = kStores[std::countr_zero(instruction.type.bytes())];
}

void decode_atomic(Statement& s) {
  Instruction& instruction = s.instruction;
  // In the order of `Atomic`.
  const int format = s.take_any({"bf16", "f16x2", "bf16x2"});
  const Type type = instruction.type =
      format < 0 ? s.take_type() : Type{Type::kFloat, static_cast<uint8_t>(format == 0 ? 16 : 32)};
  instruction.count = 1 << (s.take_any({"v2", "v4"}) + 1);
  s.check(instruction.count == 1 || (s.target >= 90 && type.is_float() && type.bits < 64));
  instruction.mode =
      s.take_one({"add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"});
  s.check(type.bits >= 16 && (type.is_integer() || instruction.mode == kAdd));
  if (format >= 0 || (type.is_float() && type.bits == 16)) s.check(s.take("noftz"));
  if (format >= 0) instruction.mode = kAddBfloat16 + format;
  take_ordering(s);
  if (s.opcode == "atom") take_results(s);
  take_address(s);
  s.check(instruction.space <= Space::kShared);
  take_values(s);
  if (instruction.mode == kCompareSwap) instruction.in[1] = s.source(s.take_argument(), type);
  if (instruction.space != Space::kShared) instruction.flow = Flow::kPause;
  instruction.run = atomic;
}

void decode_asynchronous_copy(Statement& s) {
  Instruction& instruction = s.instruction;
  s.check(s.take("async") && s.target >= 80);
  instruction.run = do_nothing;
  if (s.take("wait_group")) return s.check(s.take_argument().kind == Argument::kInteger);
  if (s.take("commit_group") || s.take("wait_all")) return;
  s.take_one({"ca", "cg"});
  s.check(s.take("global"));
  take_address(s);
  const Argument& from = s.take_argument();
  const uint64_t bytes = s.take_argument().number;
  s.check(instruction.space == Space::kShared && from.in_brackets && from.number == 0);
  s.check(bytes == 4 || bytes == 8 || bytes == 16);
  instruction.type = {Type::kBits, 8};
  instruction.count = bytes;
  instruction.in[0] = from.operand;
  instruction.in[1] = s.has_argument() ? s.source(s.take_argument(), {}) : s.constant(bytes);
  instruction.run = copy_to_shared;
}

void decode_cache_policy(Statement& s) {
  s.check(s.take("fractional") && s.take("b64") && s.target >= 80);
  s.take_one({"L2::evict_first", "L2::evict_last", "L2::evict_normal"});
  s.take_operands(1);
  s.instruction.run = do_nothing;
}

}  // namespace

void take_address(Statement& s) {
  Instruction& instruction = s.instruction;
  const Argument& address = s.take_argument();
  s.check(address.in_brackets);
  constexpr Space kSpaces[] = {Space::kGeneric, Space::kGlobal, Space::kGlobal,
                               Space::kShared,  Space::kShared, Space::kLocal};
  instruction.space =
      kSpaces[s.take_any({"global", "const", "shared", "shared::cta", "local"}) + 1];
  const bool is_variable = address.kind == Argument::kVariable;
  if (s.take("param")) {
    const bool is_local = is_variable ? address.space == Space::kLocal : !s.in_kernel;
    instruction.space = is_local ? Space::kLocal : Space::kKernelParameter;
  }
  if (is_variable) {
    s.check(instruction.space == Space::kGeneric || instruction.space == address.space);
    instruction.space = address.space;
  } else {
    s.check(address.kind == Argument::kValue || address.kind == Argument::kInteger);
  }
  instruction.address = address.operand;
  instruction.offset = address.number;
  instruction.address_mask >>= 64 - address.register_bits;
}

bool decode_memory(Statement& s) {
  if (s.opcode == "ld" || s.opcode == "ldu") {
    decode_load(s);
  } else if (s.opcode == "st") {
    decode_store(s);
  } else if (s.opcode == "atom" || s.opcode == "red") {
    decode_atomic(s);
  } else if (s.opcode == "cp") {
    decode_asynchronous_copy(s);
  } else if (s.opcode == "createpolicy") {
    decode_cache_policy(s);
  } else if (s.opcode == "membar" || s.opcode == "fence" || s.opcode == "nanosleep") {
    take_ordering(s);
    if (s.take("u32")) s.take_argument();
    s.instruction.run = do_nothing;
  } else {
    return false;
  }
  return true;
}

}  // namespace reprise::sim
