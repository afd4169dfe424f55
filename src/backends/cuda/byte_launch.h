// The launch of one of Reprise's own kernels that copies or fills a range. It has its parameters.
#pragma once

#include "backends/cuda/gpu.h"

namespace reprise::cuda {

class ByteLaunch {
 public:
  // These need a Scope.
  static ByteLaunch copy(Gpu& gpu, CUdeviceptr to, CUdeviceptr from, int64_t bytes);
  static ByteLaunch fill(Gpu& gpu, CUdeviceptr to, int64_t value, int64_t count,
                         int64_t element_bytes);

  void visit(CallVisitor visit) const;

 private:
  ByteLaunch(Function function, Cells<3> cells, i64 element_bytes)
      : function_(function), cells_(cells), element_bytes_(element_bytes) {}

  Function function_;
  Cells<3> cells_;
  i64 element_bytes_;
};

}  // namespace reprise::cuda
