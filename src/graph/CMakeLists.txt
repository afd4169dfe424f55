target_sources(reprise_core PRIVATE
  builder.cpp
  declaration.cpp
  digest.cpp
  error.cpp
  foreign.cpp
  kernel.cpp
  number.cpp
  ops/aggregate.cpp
  ops/launch.cpp
  ops/launch_foreign.cpp
  size_op.cpp
  sizes.cpp)
