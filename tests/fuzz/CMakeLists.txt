# docs/reliability.md has the commands. Every build compiles them, so that they keep up with the
# code that they call.
find_package(absl REQUIRED)

function(reprise_add_fuzzer name)
  if(REPRISE_SANITIZE MATCHES "fuzzer")
    add_executable(${name}_fuzzer ${name}_fuzzer.cpp ${ARGN})
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}_fuzzer OBJECT ${name}_fuzzer.cpp)
  endif()
  target_include_directories(${name}_fuzzer PRIVATE .. ${PROJECT_SOURCE_DIR}/tools)
  target_link_libraries(${name}_fuzzer PRIVATE reprise xxhash absl::strings)
  target_compile_definitions(${name}_fuzzer PRIVATE GOLDEN_DIR="${PROJECT_SOURCE_DIR}/tests/golden")
endfunction()

set(tools ${PROJECT_SOURCE_DIR}/tools)
reprise_add_fuzzer(loader)
reprise_add_fuzzer(npy ${tools}/npy.cpp ${tools}/values.cpp)
reprise_add_fuzzer(values ${tools}/inputs.cpp ${tools}/npy.cpp ${tools}/values.cpp)
