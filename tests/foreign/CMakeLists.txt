find_program(REPRISE_CLANG NAMES clang-19 clang REQUIRED)

add_custom_command(OUTPUT kernels.ll kernels.bc
  COMMAND ${REPRISE_CLANG} -O2 -S -emit-llvm ${CMAKE_CURRENT_SOURCE_DIR}/kernels.c -o kernels.ll
  COMMAND ${REPRISE_CLANG} -O0 -g -c -emit-llvm ${CMAKE_CURRENT_SOURCE_DIR}/kernels.c -o kernels.bc
  DEPENDS kernels.c VERBATIM)

add_executable(foreign_test foreign_test.cpp kernels.ll kernels.bc)
target_link_libraries(foreign_test PRIVATE reprise_test_support)
target_compile_definitions(foreign_test PRIVATE FOREIGN_DIRECTORY="${CMAKE_CURRENT_BINARY_DIR}")
add_test(NAME foreign COMMAND foreign_test)
