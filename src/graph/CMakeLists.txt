file(GLOB op_headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ops/*.h)
file(GLOB op_sources CONFIGURE_DEPENDS ops/*.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${op_headers})
foreach(header IN LISTS op_headers)
  string(APPEND op_includes "#include \"graph/${header}\"\n")
  file(READ ${header} text)
  string(REGEX MATCHALL "[A-Za-z]+( : [A-Za-z]+)? {\n  static constexpr const char\\* kName" ops "${text}")
  list(TRANSFORM ops REPLACE " .*" "")
  list(APPEND op_names ${ops})
endforeach()
list(JOIN op_names ", " op_names)
configure_file(op_kind.h.in op_kind.h @ONLY)
target_include_directories(reprise_internal INTERFACE ${PROJECT_BINARY_DIR}/src)

target_sources(reprise_core PRIVATE
  aliases.cpp
  arithmetic.cpp
  builder.cpp
  builder_packing.cpp
  declaration.cpp
  digest.cpp
  error.cpp
  foreign.cpp
  invariants.cpp
  item.cpp
  kernel.cpp
  layout.cpp
  number.cpp
  ${op_sources}
  record_type.cpp
  region_builder.cpp
  rewrite.cpp
  size_op.cpp
  sizes.cpp
  struct_check.cpp
  views.cpp)
