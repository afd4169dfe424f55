// Compiled code takes each per-element buffer as contiguous, or as one element that broadcasts.
// This runs it on any others: a row at a time, or on tiles that are gathered and scattered. So one
// loop serves every layout.
#pragma once

#include <vector>

#include "backends/cpu/entry_source.h"

namespace reprise::cpu {

class ShapedLaunch {
 public:
  // Both must outlive this.
  ShapedLaunch(const Pipeline& pipeline, const Step& step);

  // Whether the entry can take the frame as it is.
  bool is_flat(const int64_t* frame) const {
    for (const Element& element : elements_) {
      if (!is_flat(element, frame)) return false;
    }
    return true;
  }

  // As a call of `entry` on a range that is not empty.
  uint32_t run(Entry entry, const int64_t* frame, int64_t begin, int64_t end, void* tile,
               const Cancellation& cancellation) const;

 private:
  // A per-element port that has memory.
  struct Element {
    const Port* port;
    uint32_t index;
    Arg cells;
    const Arg* axes;
  };
  class Run;

  bool is_flat(const Element& element, const int64_t* frame) const {
    const int64_t width = frame[element.cells.width];
    int64_t next = element.port->item().count();
    if (width != frame[step_.width] * next) return width == next;
    for (int k = rank_; k-- > 0;) {
      const int64_t extent = frame[element.axes[k].width];
      if (frame[element.axes[k].value] != next && extent != 1) return false;
      next *= extent;
    }
    return true;
  }

  const Step& step_;
  int rank_;
  const Arg* shape_;
  std::vector<Element> elements_;
  // The ports of a frame that has two cells for each in turn.
  std::vector<Arg> own_ports_;
  int64_t fed_bytes_ = 0;
};

}  // namespace reprise::cpu
