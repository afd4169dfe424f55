// A recording with its inputs on a device, ready to replay.
#pragma once

#include "commands.h"
#include "inputs.h"

namespace tool {

// Inputs that were one buffer when recorded must be so again, and one file twice means that.
void share_buffers(const rp::Recording& recording, std::vector<Argument>& arguments);

struct Session {
  // Makes the checks of a dry run too.
  explicit Session(const Options& options);

  std::vector<rp::Buffer> replay();

  rp::Recording recording;
  std::vector<Argument> arguments;
  rp::Stream stream{nullptr};
  // For each input. A scalar or a size has an empty buffer.
  std::vector<rp::Buffer> buffers;
  std::vector<rp::Value> values;
};

}  // namespace tool
