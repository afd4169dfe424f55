target_sources(reprise_core PRIVATE
  direct.cpp
  direct_plans.cpp
  host_control.cpp
  packed_inputs.cpp
  recorder.cpp
  reissue.cpp
  reservations.cpp
  shard_number.cpp
  stream.cpp
  stream_control.cpp
  stream_freeze.cpp
  stream_sizes.cpp
  stream_views.cpp)
