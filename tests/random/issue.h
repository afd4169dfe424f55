// Runs a program through the library.
#pragma once

#include "random/program.h"

namespace rp::test {

// A program's inputs on the device, which share memory as the items do.
struct DeviceInputs {
  DeviceInputs(Stream& stream, const std::vector<Item>& items);

  // The whole storage of each input, or nothing.
  std::vector<Buffer> storage;
  std::vector<Buffer> buffers;
  std::vector<Value> values;
};

// Makes each call directly, those of nested programs too. Returns the outputs.
std::vector<Buffer> run_directly(Stream& stream, const Program& program,
                                 const DeviceInputs& inputs);

// Records on the program's sample. A nested program is recorded first, and replayed.
Recording record_program(Stream& stream, const Program& program, uint32_t disabled_passes);

}  // namespace rp::test
