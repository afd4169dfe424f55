// Copy, fill, widen, narrow and aggregate. They are kernels because memcpy and memset nodes cannot
// read a frame.
#include "frame_abi.h"
#include "narrow.cuh"
#include "widen.cuh"

using namespace reprise::cuda;

namespace {

enum { kWidth, kOut, kIn, kWorkspace, kCopyCells };

// Calls `on_byte` with the offsets that lie outside whole units at `address`. Returns those units.
struct Units {
  i64 first_byte;
  i64 count;
};
template <class Unit, class OnByte>
RP_DEVICE Units whole_units(i64 address, i64 bytes, OnByte on_byte) {
  constexpr i64 kSize = sizeof(Unit);
  const i64 head = lesser(-address & (kSize - 1), bytes);
  const i64 count = (bytes - head) / kSize;
  const i64 thread = grid_thread();
  if (thread < bytes - count * kSize) on_byte(thread < head ? thread : thread + count * kSize);
  return {head, count};
}

template <class Unit>
RP_DEVICE void copy_units(i64 to, i64 from, i64 bytes) {
  const Units units =
      whole_units<Unit>(to, bytes, [&](i64 i) { global<u8>(to)[i] = global<u8>(from)[i]; });
  Unit* const out = global<Unit>(to + units.first_byte);
  const Unit* const in = global<Unit>(from + units.first_byte);
  constexpr int kInFlight = 4;
  const i64 threads = grid_threads();
  i64 i = grid_thread();
  for (; i + (kInFlight - 1) * threads < units.count; i += kInFlight * threads) {
    Unit loaded[kInFlight];
#pragma unroll
    for (int j = 0; j < kInFlight; ++j) loaded[j] = in[i + j * threads];
#pragma unroll
    for (int j = 0; j < kInFlight; ++j) out[i + j * threads] = loaded[j];
  }
#pragma unroll 1
  for (; i < units.count; i += threads) out[i] = in[i];
}

// Uses the widest unit that both ranges can be aligned to.
RP_DEVICE void copy_bytes(i64 to, i64 from, i64 bytes) {
  const i64 distance = to - from;
  if (distance == 0) return;
  if (distance % 16 == 0) return copy_units<uint4>(to, from, bytes);
  if (distance % 4 == 0) return copy_units<u32>(to, from, bytes);
  copy_units<u8>(to, from, bytes);
}

// Where the source waits if the ranges overlap in part, or else 0.
RP_DEVICE i64 staging_address(const Arguments<kCopyCells>& args, i64 bytes) {
  const i64 distance = args.at[kOut] - args.at[kIn];
  const bool overlaps = distance != 0 && distance < bytes && -distance < bytes;
  return overlaps ? args.at[kWorkspace] : 0;
}

}  // namespace

RP_PRIMITIVE copy(Header header, Cells<kWorkspace> cells, i64 element_size) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  copy_bytes(args.at[kOut], args.at[kIn], args.at[kWidth] * element_size);
}

// These two are a copy whose ranges may overlap. If they do not, the first does all of it.
RP_PRIMITIVE move_out(Header header, Cells<kCopyCells> cells, i64 element_size) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const i64 bytes = args.at[kWidth] * element_size;
  const i64 staging = staging_address(args, bytes);
  copy_bytes(staging != 0 ? staging : args.at[kOut], args.at[kIn], bytes);
}

RP_PRIMITIVE move_in(Header header, Cells<kCopyCells> cells, i64 element_size) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const i64 bytes = args.at[kWidth] * element_size;
  const i64 staging = staging_address(args, bytes);
  if (staging != 0) copy_bytes(args.at[kOut], staging, bytes);
}

// Copies from a fixed address. The constants are that address and the bytes.
RP_PRIMITIVE upload(Header header, Cells<1> out, Cells<2> constants) {
  const Arguments args(header, out);
  if (block_is_halted(header)) return;
  copy_bytes(args.at[0], constants.at[0], constants.at[1]);
}

// The cells are a width and an address. Zeros follow the elements.
RP_PRIMITIVE stage_constant(Header header, Cells<2> cells, StagedConstant to) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const i64 given = (to.is_number ? 1 : args.at[0]) * to.element_bytes;
#pragma unroll 1
  for (u32 i = grid_thread(); i < to.bytes; i += grid_threads()) {
    u8 byte = 0;
    if (i < given) byte = to.is_number ? args.at[1] >> 8 * i : args.address<u8>(1)[i];
    global<u8>(to.address)[i] = byte;
  }
}

// The value takes the place of kIn.
RP_PRIMITIVE fill(Header header, Cells<kWorkspace> cells, i64 element_size) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  u64 pattern = args.at[kIn];
  for (int bits = 8 * element_size; bits < 64; bits *= 2) {
    pattern = (pattern & ((u64{1} << bits) - 1)) | pattern << bits;
  }
  const i64 to = args.at[kOut];
  const Units units = whole_units<ulonglong2>(to, args.at[kWidth] * element_size, [&](i64 i) {
    global<u8>(to)[i] = pattern >> 8 * ((to + i) & 7);
  });
  ulonglong2* const out = global<ulonglong2>(to + units.first_byte);
  for (i64 i = grid_thread(); i < units.count; i += grid_threads()) out[i] = {pattern, pattern};
}

// The cells are the output and then one for each store. The output may have any alignment.
RP_PRIMITIVE aggregate(Header header, const __grid_constant__ Cells<kBatch + 1> cells,
                       const __grid_constant__ FieldBatch batch) {
  if (block_is_halted(header) || blockIdx.x != 0) return;
  const auto value = [&](int i) { return Arguments(header, Cells<1>{cells.at[i]}).at[0]; };
  u8* const out = global<u8>(value(0));
  for (u32 i = threadIdx.x; i < batch.bytes_to_zero; i += kBlockThreads) out[i] = 0;
  __syncthreads();
  if (threadIdx.x >= batch.count) return;
  const FieldBatch::Store store = batch.stores[threadIdx.x];
  const u64 cell = value(1 + threadIdx.x);
  for (int i = 0; i < store.bytes; ++i) {
    const u8 byte = store.is_element ? global<u8>(cell)[i] : cell >> 8 * i;
    out[store.offset + i] = store.is_bool ? byte != 0 : byte;
  }
}

template <class Bits>
RP_DEVICE void widen(const Header& header, const Cells<kIn + 1>& cells, WidenOptions types) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const Widened<Bits> in{args.at[kIn], types};
#pragma unroll 1
  for (i64 i = grid_thread(); i < args.at[kWidth]; i += grid_threads()) {
    args.template address<Bits>(kOut)[i] = in.element(i);
  }
}

RP_PRIMITIVE widen_to_4(Header header, Cells<kIn + 1> cells, WidenOptions types) {
  widen<u32>(header, cells, types);
}

RP_PRIMITIVE widen_to_8(Header header, Cells<kIn + 1> cells, WidenOptions types) {
  widen<u64>(header, cells, types);
}

RP_PRIMITIVE narrow(Header header, Cells<kIn + 1> cells, NarrowOptions options) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const u32* const in = args.address<u32>(kIn);
#pragma unroll 1
  for (i64 i = grid_thread(); i < args.at[kWidth]; i += grid_threads()) {
    store_narrowed(header, options, args.at[kOut], i, in[i]);
  }
}
