// Instructions that involve several threads: shuffles, votes, matches, reductions and barriers.
#include "ptx/lanes.h"

namespace reprise::sim {
namespace {

Mask members_of(const Warp& warp, const Instruction& instruction, Mask mask, int lane) {
  return warp.read(instruction.members)[lane] & mask;
}

enum Shuffle : uint8_t { kUp, kDown, kButterfly, kIndex };

// Reading a lane that does not take part gives poison.
void shuffle(Warp& warp, const Instruction& instruction, Mask mask) {
  const Lanes values = warp.read(instruction.in[0]);
  const Lanes& distances = warp.read(instruction.in[1]);
  const Lanes& controls = warp.read(instruction.in[2]);
  const Lanes& members = warp.read(instruction.members);
  Lanes& result = warp.write(instruction.out[0]);
  const uint8_t mode = instruction.mode;
  Mask in_range = 0;
  for_each_lane(mask, [&](int lane) {
    const int b = distances[lane] & 31;
    const int segment = controls[lane] >> 8 & 31;
    const int bound = (lane & segment) | (controls[lane] & 31 & ~segment);
    int source = (lane & segment) | (b & ~segment);
    if (mode == kUp) source = lane - b;
    if (mode == kDown) source = lane + b;
    if (mode == kButterfly) source = lane ^ b;
    const bool valid = mode == kUp ? source >= bound : source <= bound;
    if (!valid) source = lane;
    in_range |= Mask{valid} << lane;
    result[lane] = members[lane] & mask & lane_bit(source) ? values[source] : kPoisonWord;
  });
  warp.write_predicate(instruction.predicate_out[0], in_range, mask);
}

enum Vote : uint8_t { kAll, kAny, kUniform, kBallot };

void vote(Warp& warp, const Instruction& instruction, Mask mask) {
  const Mask votes = warp.read(instruction.predicate_in[0]);
  Mask passed = 0;
  for_each_lane(mask, [&](int lane) {
    const Mask members = members_of(warp, instruction, mask, lane);
    const Mask ayes = votes & members;
    const bool outcomes[] = {ayes == members, ayes != 0, ayes == members || ayes == 0, false};
    passed |= Mask{outcomes[instruction.mode]} << lane;
    warp.write(instruction.out[0])[lane] = ayes;
  });
  warp.write_predicate(instruction.predicate_out[0], passed, mask);
}

void match(Warp& warp, const Instruction& instruction, Mask mask) {
  const Lanes values = warp.read(instruction.in[0]);
  const int spare = 64 - instruction.type.bits;
  Mask unanimous = 0;
  for (Mask left = mask; left != 0;) {
    const uint64_t value = values[std::countr_zero(left)];
    Mask equal = 0;
    for_each_lane(left,
                  [&](int lane) { equal |= Mask{(values[lane] ^ value) << spare == 0} << lane; });
    left &= ~equal;
    for_each_lane(equal, [&](int lane) {
      const Mask members = members_of(warp, instruction, mask, lane);
      const bool all = (members & ~equal) == 0;
      unanimous |= Mask{all} << lane;
      warp.write(instruction.out[0])[lane] = all || instruction.mode == kAny ? equal & members : 0;
    });
  }
  warp.write_predicate(instruction.predicate_out[0], unanimous, mask);
}

uint64_t reduce_pair(const Instruction& i, uint64_t a, uint64_t b) {
  const bool less = is_less(a, b, i.type);
  const uint64_t results[] = {a + b, less ? a : b, less ? b : a, a & b, a | b, a ^ b};
  return results[i.mode];
}

void reduce(Warp& warp, const Instruction& instruction, Mask mask) {
  const Lanes values = warp.read(instruction.in[0]);
  Mask reduced = 0;
  uint64_t total = 0;
  for_each_lane(mask, [&](int lane) {
    const Mask members = members_of(warp, instruction, mask, lane);
    if (members != reduced) {
      reduced = members;
      total = values[std::countr_zero(members)];
      for_each_lane(members & (members - 1),
                    [&](int other) { total = reduce_pair(instruction, total, values[other]); });
    }
    warp.write(instruction.out[0])[lane] = total;
  });
}

void finish_barrier_vote(Warp& warp, const Instruction& instruction, Mask mask) {
  const Block& block = warp.block();
  const bool passed = instruction.mode == kAll ? block.barrier_votes == block.barrier_arrivals
                                               : block.barrier_votes != 0;
  warp.write_predicate(instruction.predicate_out[0], passed ? kAllLanes : 0, mask);
  fill_lanes(warp.write(instruction.out[0]), mask, [&](int) { return block.barrier_votes; });
}

// Takes a register or a predicate, as the type says.
void take_result(Statement& s) {
  if (s.take_type().is_predicate()) {
    s.instruction.predicate_out[0] = s.predicate_destination(s.take_argument());
  } else {
    s.take_operands(0);
  }
}

void take_members(Statement& s, Flow flow) {
  s.check(s.take("sync"));
  s.instruction.flow = flow;
  s.instruction.members = s.source(s.take_argument(), {});
}

// Only barriers for the whole block are supported.
void decode_block_barrier(Statement& s) {
  Instruction& instruction = s.instruction;
  instruction.flow = Flow::kBlockBarrier;
  s.take("cta");
  s.take("aligned");
  const bool votes = s.take_one({"sync", "red"}) == 1;
  if (votes) {
    instruction.mode = s.take_one({"and", "or", "popc"});
    instruction.run = finish_barrier_vote;
    take_result(s);
  }
  const Argument& number = s.take_argument();
  s.check(number.kind == Argument::kInteger && number.number < 16);
  instruction.target = number.number;
  if (votes) instruction.predicate_in[0] = s.predicate(s.take_argument());
}

}  // namespace

bool decode_collective(Statement& s) {
  Instruction& instruction = s.instruction;
  if (s.opcode == "bar" && s.take("warp")) {
    take_members(s, Flow::kWarpBarrier);
    return true;
  }
  if (s.opcode == "bar" || s.opcode == "barrier") {
    decode_block_barrier(s);
    return true;
  }
  if (s.opcode == "activemask") {
    take_result(s);
    instruction.run = [](Warp& warp, const Instruction& i, Mask mask) {
      fill_lanes(warp.write(i.out[0]), mask, [&](int) { return mask; });
    };
    return true;
  }
  if (s.opcode == "shfl") {
    s.check(s.take("b32"));
    instruction.mode = s.take_one({"up", "down", "bfly", "idx"});
    s.take_destination_and_predicate();
    for (int i = 0; i < 3; ++i) instruction.in[i] = s.source(s.take_argument(), {});
    instruction.run = shuffle;
  } else if (s.opcode == "vote") {
    instruction.mode = s.take_one({"all", "any", "uni", "ballot"});
    take_result(s);
    instruction.predicate_in[0] = s.predicate(s.take_argument());
    instruction.run = vote;
  } else if (s.opcode == "match") {
    instruction.mode = s.take_one({"all", "any"});
    instruction.type = s.take_type();
    s.take_destination_and_predicate();
    instruction.in[0] = s.source(s.take_argument(), {});
    instruction.run = match;
  } else if (s.opcode == "redux") {
    instruction.mode = s.take_one({"add", "min", "max", "and", "or", "xor"});
    instruction.type = s.take_type();
    s.check(s.target >= 80 && instruction.type.is_integer());
    s.take_operands(1);
    instruction.run = reduce;
  } else {
    return false;
  }
  take_members(s, Flow::kCollective);
  return true;
}

}  // namespace reprise::sim
