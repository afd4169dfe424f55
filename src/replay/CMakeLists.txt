target_sources(reprise_core PRIVATE
  checker.cpp
  draft.cpp
  frame_layout.cpp
  frozen.cpp
  passes/dead_ops.cpp
  passes/elide_copies.cpp
  passes/elide_fills.cpp
  passes/fusion.cpp
  plan.cpp
  prepared.cpp
  replayer.cpp
  wiring.cpp)
