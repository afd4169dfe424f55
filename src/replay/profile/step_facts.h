// What a profile says about a step that does not depend on the run.
#pragma once

#include <string>
#include <vector>

#include "replay/plan.h"

namespace reprise {

struct StepFacts {
  StepFacts(const Recording& recording, const Program& program, const Step& step);

  // The bytes that a run with this frame may have touched.
  uint64_t bytes_read(const int64_t* frame) const { return bytes_of(reads_, frame); }
  uint64_t bytes_written(const int64_t* frame) const { return bytes_of(writes_, frame); }

  std::string label;
  std::vector<std::string> op_labels;

 private:
  static uint64_t bytes_of(const std::vector<Plan::Extent>& extents, const int64_t* frame);
  void add_ports(const Pipeline& pipeline, const Step& step);

  std::vector<Plan::Extent> reads_;
  std::vector<Plan::Extent> writes_;
};

}  // namespace reprise
