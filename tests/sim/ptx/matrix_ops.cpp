// Matrices that are spread over a warp: ldmatrix, stmatrix and mma.
#include <cstring>

#include "base/error.h"
#include "ptx/access.h"
#include "ptx/half.h"

namespace reprise::sim {
namespace {

void require_whole_warp(Mask mask) {
  require(mask == kAllLanes, "a matrix instruction needs every lane of the warp");
}

// Each matrix is 8x8, of 16-bit elements. Lane 8m + r has the address of row r of matrix m. A
// register holds two neighbours of a row, or of a column if the mode says that it is transposed.
void for_each_element(Warp& warp, const Instruction& instruction, Mask mask, Access access,
                      auto visit) {
  require_whole_warp(mask);
  Pointers rows;
  for (int lane = 0; lane < 8 * instruction.count; ++lane) {
    const uint64_t address =
        (warp.read(instruction.address)[lane] + instruction.offset) & instruction.address_mask;
    rows[lane] = locate(warp, lane, instruction.space, address, 16, access);
  }
  for (int matrix = 0; matrix < instruction.count; ++matrix) {
    for (int place = 0; place < 2 * kWarpSize; ++place) {
      int row = place / 8;
      int column = place % 8;
      if (instruction.mode) std::swap(row, column);
      visit(rows[8 * matrix + row] + 2 * column, matrix, place / 2, 2 * (place % 2));
    }
  }
}

void load_matrices(Warp& warp, const Instruction& instruction, Mask mask) {
  for_each_element(warp, instruction, mask, Access::kRead,
                   [&](const std::byte* element, int matrix, int lane, int byte) {
                     auto* held =
                         reinterpret_cast<std::byte*>(&warp.write(instruction.out[matrix])[lane]);
                     std::memcpy(held + byte, element, 2);
                   });
}

void store_matrices(Warp& warp, const Instruction& instruction, Mask mask) {
  for_each_element(warp, instruction, mask, Access::kWrite,
                   [&](std::byte* element, int matrix, int lane, int byte) {
                     const uint64_t held = warp.read(instruction.in[matrix])[lane] >> 8 * byte;
                     std::memcpy(element, &held, 2);
                   });
}

const std::vector<Argument>& take_list(Statement& s, size_t count) {
  const Argument& list = s.take_argument();
  s.check(list.kind == Argument::kList && list.items.size() == count);
  return list.items;
}

void take_destinations(Statement& s, size_t count) {
  int k = 0;
  for (const Argument& item : take_list(s, count)) s.instruction.out[k++] = s.destination(item);
}

void take_sources(Statement& s, size_t count, Type type) {
  int k = 0;
  for (const Argument& item : take_list(s, count)) s.instruction.in[k++] = s.source(item, type);
}

void decode_matrix_transfer(Statement& s, bool is_load) {
  Instruction& instruction = s.instruction;
  s.check(s.target >= (is_load ? 75 : 90) && s.take("m8n8") && s.take("b16"));
  instruction.count = 1 << s.take_one({"x1", "x2", "x4"});
  instruction.mode = s.take("trans");
  if (is_load) take_destinations(s, instruction.count);
  take_address(s);
  if (!is_load) take_sources(s, instruction.count, {});
  instruction.run = is_load ? load_matrices : store_matrices;
}

enum Factor : uint8_t { kF16Factor, kBf16Factor, kTf32Factor };

// D = A B + C, where D and C are 16x8 floats. Each register of A or B holds a tile of 8 rows of A,
// or columns of B, with four lanes to each. `count` is the number of tiles along the sum.
void multiply(Warp& warp, const Instruction& instruction, Mask mask) {
  require_whole_warp(mask);
  const bool is_tf32 = instruction.mode == kTf32Factor;
  const int tile_depth = is_tf32 ? 4 : 8;
  const auto factor = [&](int fragment, int line, int k) -> double {
    const Lanes& tile = warp.read(instruction.factors[fragment]);
    // The hardware ignores the bits that tf32 lacks.
    if (is_tf32) return from_bits<float>(tile[4 * line + k] & 0xFFFFE000);
    return from_16_bits(tile[4 * line + k / 2] >> 16 * (k % 2), instruction.mode == kBf16Factor);
  };
  std::array<Lanes, 4> result;
  for (int part = 0; part < 4; ++part) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      double sum = from_bits<float>(warp.read(instruction.in[part])[lane]);
      for (int tile = 0; tile < instruction.count; ++tile) {
        for (int k = 0; k < tile_depth; ++k) {
          sum += factor(2 * tile + part / 2, lane / 4, k) *
                 factor(2 * instruction.count + tile, 2 * (lane % 4) + part % 2, k);
        }
      }
      result[part][lane] = to_bits(static_cast<float>(sum));
    }
  }
  for (int part = 0; part < 4; ++part) warp.write(instruction.out[part]) = result[part];
}

void decode_product(Statement& s) {
  Instruction& instruction = s.instruction;
  s.check(s.take("row") && s.take("col") && s.take("f32") && s.take("f32"));
  instruction.mode = s.take_one({"f16", "bf16", "tf32"});
  s.check(s.take_one({"f16", "bf16", "tf32"}) == instruction.mode);
  instruction.count = 1 + (instruction.mode == kTf32Factor ? s.take_one({"m16n8k4", "m16n8k8"})
                                                           : s.take_one({"m16n8k8", "m16n8k16"}));
  s.check(s.target >= 80 || (instruction.mode == kF16Factor && instruction.count == 1));
  take_destinations(s, 4);
  int k = 0;
  for (const int registers : {2 * instruction.count, int{instruction.count}}) {
    for (const Argument& item : take_list(s, registers))
      instruction.factors[k++] = s.source(item, {});
  }
  take_sources(s, 4, {Type::kFloat, 32});
  instruction.run = multiply;
}

}  // namespace

bool decode_matrix(Statement& s) {
  if (s.opcode == "ldmatrix" || s.opcode == "stmatrix") {
    decode_matrix_transfer(s, s.opcode == "ldmatrix");
  } else if (s.opcode == "mma") {
    decode_product(s);
  } else {
    return false;
  }
  s.check(s.take("sync") && s.take("aligned"));
  s.instruction.flow = Flow::kCollective;
  s.instruction.members = s.constant(kAllLanes);
  return true;
}

}  // namespace reprise::sim
