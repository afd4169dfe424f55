# docs/reliability.md has the commands.
find_package(absl REQUIRED)

function(reprise_add_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp ${ARGN})
  target_include_directories(${name}_fuzzer PRIVATE .. ${PROJECT_SOURCE_DIR}/tools)
  target_link_libraries(${name}_fuzzer PRIVATE reprise xxhash absl::strings)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  target_compile_definitions(${name}_fuzzer PRIVATE GOLDEN_DIR="${PROJECT_SOURCE_DIR}/tests/golden")
endfunction()

set(tools ${PROJECT_SOURCE_DIR}/tools)
reprise_add_fuzzer(loader)
reprise_add_fuzzer(npy ${tools}/npy.cpp)
reprise_add_fuzzer(values ${tools}/inputs.cpp ${tools}/npy.cpp ${tools}/values.cpp)
