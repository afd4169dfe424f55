#pragma once

#include "backends/backend.h"

namespace reprise::cpu {

Backend& backend();

}  // namespace reprise::cpu
