find_package(absl REQUIRED)

add_executable(random_test
  draft.cpp generator.cpp interpreter.cpp issue.cpp kernels.cpp program.cpp random_test.cpp)
target_link_libraries(random_test PRIVATE absl::strings)
reprise_add_suite(random)
# These loop over every element.
set_source_files_properties(interpreter.cpp kernels.cpp program.cpp PROPERTIES COMPILE_OPTIONS -O1)
