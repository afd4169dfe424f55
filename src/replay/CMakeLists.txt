target_sources(reprise_core PRIVATE
  adoptions.cpp
  checker.cpp
  draft.cpp
  flow_lowering.cpp
  frame_layout.cpp
  frozen.cpp
  kernel_failures.cpp
  open_structs.cpp
  passes/dead_ops.cpp
  passes/elide_copies.cpp
  passes/elide_fills.cpp
  passes/fusion.cpp
  plan.cpp
  prepared.cpp
  profile/profiler.cpp
  profile/step_facts.cpp
  profile/trace.cpp
  reduced_values.cpp
  replayer.cpp
  sparse_results.cpp
  steady_layout.cpp
  strided_inputs.cpp
  wiring.cpp)

find_package(nlohmann_json REQUIRED)
target_link_libraries(reprise_core PRIVATE nlohmann_json::nlohmann_json)
