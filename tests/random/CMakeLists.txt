find_package(absl REQUIRED)

# These loop over every element.
add_library(random_model OBJECT interpreter.cpp kernels.cpp numbers.cpp program.cpp)
add_library(random_shaped_model OBJECT
  shaped/generator.cpp shaped/model.cpp shaped/program.cpp shaped/tensor.cpp)
foreach(model random_model random_shaped_model)
  target_compile_options(${model} PRIVATE -O1)
  target_link_libraries(${model} PRIVATE reprise_test_support absl::strings)
endforeach()

add_library(random_shaped OBJECT shaped/library.cpp shaped/shaped_test.cpp)
target_link_libraries(random_shaped PRIVATE reprise_test_support absl::cleanup absl::strings)

add_executable(random_test control_recipes.cpp draft.cpp generator.cpp issue.cpp random_test.cpp)
target_link_libraries(random_test
  PRIVATE random_model random_shaped random_shaped_model absl::strings)
reprise_add_suite(random)
