# libreprise_llvm: the only code that links LLVM and Clang. libreprise finds it in its own folder.
find_program(REPRISE_LLVM_CONFIG NAMES llvm-config-19 llvm-config)
if(NOT REPRISE_LLVM_CONFIG)
  message(FATAL_ERROR "LLVM 19 is missing: install llvm-19-dev, libclang-19-dev and libclang-cpp19-dev")
endif()
execute_process(COMMAND ${REPRISE_LLVM_CONFIG} --prefix
  OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_library(REPRISE_LLVM_LIBRARY LLVM HINTS ${llvm_prefix}/lib REQUIRED)
find_library(REPRISE_CLANG_LIBRARY clang-cpp HINTS ${llvm_prefix}/lib REQUIRED)
find_library(REPRISE_SLEEF_LIBRARY sleef REQUIRED)

add_library(reprise_llvm MODULE
  foreign_accesses.cpp foreign_check.cpp foreign_entry.cpp foreign_module.cpp foreign_structs.cpp
  frontend.cpp host.cpp jit.cpp linker.cpp newer_ir.cpp optimiser.cpp parameter_names.cpp
  struct_layouts.cpp syntax_tree.cpp)
# These need no header of Clang's, and are compiled apart from those that do.
set(transforms
  arithmetic.cpp bfloat16.cpp check_hoisting.cpp checks.cpp collisions.cpp common_path.cpp cost.cpp
  division.cpp dummy_element.cpp element_loop.cpp forms.cpp interruption.cpp passes.cpp small_vectors.cpp
  updates.cpp vector_math.cpp)
set(lanes
  access_groups.cpp accesses.cpp countdowns.cpp exchanges.cpp gathers.cpp lane_builder.cpp
  lane_cost.cpp lane_form.cpp lane_loop.cpp locals.cpp obstacles.cpp runs.cpp selection.cpp
  strides.cpp structure.cpp variance.cpp wide_values.cpp widener.cpp)
list(TRANSFORM lanes PREPEND lanes/)
get_target_property(frontend reprise_llvm SOURCES)
target_sources(reprise_llvm PRIVATE ${transforms} ${lanes})
set_target_properties(reprise_llvm PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(group frontend transforms lanes)
  set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
endforeach()
target_include_directories(reprise_llvm SYSTEM PRIVATE ${llvm_prefix}/include)
# Only generated code calls SLEEF, so the linker sees no use of it.
target_link_libraries(reprise_llvm PRIVATE reprise_internal ${REPRISE_CLANG_LIBRARY}
  ${REPRISE_LLVM_LIBRARY} ${REPRISE_SLEEF_LIBRARY})
target_link_options(reprise_llvm PRIVATE LINKER:--no-as-needed)

# The time is spent inside LLVM, so this code is compiled for a quick build. It also shares inline
# functions with an LLVM that has no sanitizer, and must agree with it on what they do.
target_compile_options(reprise_llvm PRIVATE $<$<NOT:$<CONFIG:Demo>>:-O1> -fno-sanitize=all)
target_compile_definitions(reprise_llvm PRIVATE NDEBUG)

# Cached and saved code is reused only by a compiler built from the same sources.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
set(digest "")
foreach(source ${sources})
  file(SHA1 ${source} part)
  string(SHA1 digest "${digest}${part}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
execute_process(COMMAND ${REPRISE_LLVM_CONFIG} --version
  OUTPUT_VARIABLE llvm_version OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(jit_version "LLVM ${llvm_version} ${digest}")

# libreprise knows it too, so that it finds such code without this library.
file(CONFIGURE OUTPUT version.cpp @ONLY CONTENT [[
namespace reprise::cpu {
extern const char* const kJitVersion = "@jit_version@";
}
]])
target_sources(reprise_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
target_sources(reprise_llvm PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/version.cpp
  TARGET_DIRECTORY reprise_core PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
