// foreign.cu, as nvcc has compiled it.
#pragma once

#include <string_view>
#include <vector>

#include <reprise/foreign.hpp>

#include "foreign_cubin.h"
#include "foreign_ptx.h"

namespace rp::test {

const std::string_view kPtx(reinterpret_cast<const char*>(foreign_ptx), sizeof(foreign_ptx));
const std::string_view kCubin(reinterpret_cast<const char*>(foreign_cubin), sizeof(foreign_cubin));

const std::vector<ForeignParam> kAxpyParams = {{RP_FOREIGN_VALUE, RP_I16},
                                               {RP_FOREIGN_IN, RP_I32},
                                               {RP_FOREIGN_IN_OUT, RP_I32},
                                               {RP_FOREIGN_WIDTH, RP_I32}};

}  // namespace rp::test
