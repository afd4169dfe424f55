// The dry run: takes a replay's inputs, and evaluates every size and guard that they decide.
#pragma once

#include <span>
#include <vector>

#include "replay/open_structs.h"
#include "replay/plan.h"

namespace reprise {

// Once constructed it allocates only to report an error.
class Checker {
 public:
  // Both must outlive this.
  Checker(const Recording& recording, const Plan& plan);

  // Leaves the inputs and sizes in the frame, and each block's offset in its address cell. With a
  // `device`, every buffer input must be a real one there. Returns the bytes of scratch.
  int64_t check(std::span<const rp_value> inputs, const Device* device);

  // After check(). For a width that depends on data, a bound.
  int64_t width(const Plan::Extent& extent) const {
    return std::max<int64_t>(frame_[extent.width], 0);
  }
  rp_shape shape(const Plan::Output& output) const;
  rp_dry_run_report report(int64_t scratch_bytes) const;

  const Recording& recording() const { return recording_; }
  const Plan& plan() const { return plan_; }
  OpenStructs& open_structs() { return open_structs_; }
  int64_t* frame() { return frame_.data(); }
  const int64_t* frame() const { return frame_.data(); }

 private:
  void take_buffer(size_t index, const rp_value& value, const Device* device);
  [[gnu::cold]] void refuse_if_passed_misaligned(size_t index, Buffer& buffer) const;
  int64_t take_stand_in(size_t index, const rp_value& value);
  // `axis(k)` gives a PlainAxis.
  void take_axes(size_t index, size_t rank, auto axis);
  void take_number(size_t index, const rp_value& value);
  void defer_failures();
  void bound_sizes();
  int64_t bytes(const Plan::Extent& extent) const;
  int64_t lay_out_scratch();
  template <class... Parts>
  [[noreturn]] void refuse(rp_status status, size_t input, const Parts&... parts) const {
    fail(status, recording_.inputs[input].name, parts...);
  }

  const Recording& recording_;
  const Plan& plan_;
  std::vector<int64_t> frame_;
  // The lower bounds of the cells from Program::first_counted_cell on.
  std::vector<int64_t> lows_;
  OpenStructs open_structs_{recording_};
};

}  // namespace reprise
