# Each public header compiles alone without a warning, and so does code that uses them.
file(GLOB c_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/reprise/*.h)
file(GLOB cxx_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/reprise/*.hpp)
set(strict -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I${PROJECT_SOURCE_DIR}/include)

# Compilers warn of `#pragma once` and of unused inline functions in a main file, so each header is
# included from another, as it is by users.
foreach(header IN LISTS c_headers cxx_headers)
  cmake_path(GET header FILENAME name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "#include <reprise/${name}>\n")
  list(APPEND cxx_sources ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  if(header IN_LIST c_headers)
    list(APPEND c_sources ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  endif()
endforeach()

function(check_headers name compilers)
  find_program(compiler NAMES ${compilers} NO_CACHE)
  if(compiler)
    add_test(NAME headers_${name} COMMAND ${compiler} ${strict} ${ARGN})
  else()
    message(STATUS "Skipping headers_${name}: none of ${compilers} is installed")
  endif()
endfunction()

set(as_c -xc -std=c99 ${c_sources} ${CMAKE_CURRENT_SOURCE_DIR}/use_headers.c)
set(as_cxx -xc++ -std=c++20 ${cxx_sources} ${CMAKE_CURRENT_SOURCE_DIR}/use_headers.cpp)
check_headers(gcc_c gcc ${as_c})
check_headers(gcc_cxx g++ ${as_cxx})
check_headers(clang_c "clang-19;clang" ${as_c})
check_headers(clang_cxx "clang++-19;clang++" ${as_cxx})
