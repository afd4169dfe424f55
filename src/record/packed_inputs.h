// The strided inputs of one replay, packed where its plan needs them contiguous.
#pragma once

#include "record/stream.h"

namespace reprise {

// Refuses a strided input that the recording could tell from a packed copy. It comes before the
// checker, whose guards take every input to be contiguous, and leaves malformed inputs to that.
void check_packing_is_unseen(const Recording& recording, std::span<const rp_value> inputs);

class PackedInputs {
 public:
  // The inputs have passed the replayer's checks.
  PackedInputs(Stream& stream, const Recording& recording, const Plan& plan,
               std::span<const rp_value> inputs);

  std::span<const rp_value> inputs() const { return inputs_; }
  // Copies back what the replay writes.
  void unpack();
  // Replaces each output that is a view of a packed input by that view of the input itself.
  void restore_views(std::span<rp_buffer*> outputs);

 private:
  struct Packed {
    Buffer* original;
    BufferRef copy;
    bool is_written;
  };

  Stream& stream_;
  const Recording& recording_;
  const Plan& plan_;
  absl::InlinedVector<rp_value, 8> inputs_;
  // By input.
  HashMap<uint32_t, Packed> packed_;
};

}  // namespace reprise
