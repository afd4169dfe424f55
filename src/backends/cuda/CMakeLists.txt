target_sources(reprise_core PRIVATE call_cells.cpp cuda_backend.cpp mechanisms.cpp)
if(NOT CUDAToolkit_FOUND)
  target_sources(reprise_core PRIVATE no_toolkit.cpp)
  return()
endif()

set(headers abi.h axes.cuh common.cuh elementwise.cuh faults.cuh operators.cuh reduce.cuh)
list(TRANSFORM headers PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/device/)

# The primitives are PTX for the oldest supported GPU, which the driver finishes and caches. They
# come in small modules, so that a program waits only for those it uses.
set(modules)
function(reprise_add_ptx name source)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
  add_custom_command(OUTPUT ${ptx}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ptx -arch=compute_75 -std=c++20 --fmad=false
      --expt-relaxed-constexpr -I${PROJECT_SOURCE_DIR}/src ${ARGN}
      ${CMAKE_CURRENT_SOURCE_DIR}/device/${source} -o ${ptx} -MD -MF ${ptx}.d
    DEPFILE ${ptx}.d
    VERBATIM)
  set(modules ${modules} ${ptx} PARENT_SCOPE)
endfunction()

reprise_add_ptx(conditions instructions.cu -DREPRISE_SETS_CONDITION)
foreach(name frame instructions memory product steer strided)
  reprise_add_ptx(${name} ${name}.cu)
endforeach()
reprise_add_ptx(sort_support sort/support.cu)
foreach(word u32 u64)
  reprise_add_ptx(sort_${word} sort/sort.cu -DREPRISE_WORD=${word} -DREPRISE_MOVES_INDICES=false)
  reprise_add_ptx(argsort_${word} sort/sort.cu -DREPRISE_WORD=${word} -DREPRISE_MOVES_INDICES=true)
endforeach()
reprise_add_ptx(single_pass_reset single_pass/reset.cu)
set(scans single_pass three_pass)
foreach(scan IN LISTS scans)
  reprise_add_ptx(${scan}_compress ${scan}/compress.cu)
endforeach()
foreach(name
    Sum_u32 Sum_u64 Sum_float Sum_double Product_u32 Product_u64 Product_float Product_double
    SignedSum_u32 SignedProduct_u32 Least_u32 Least_u64 LeastFloat_u32 LeastFloat_u64
    LeastNumber_u32 LeastNumber_u64 Union_u32 Union_u64 Any_u8)
  string(REPLACE "_" ";-DREPRISE_ELEMENT=" definitions ${name})
  reprise_add_ptx(${name} reduce.cu -DREPRISE_OPERATOR=${definitions})
  foreach(scan IN LISTS scans)
    reprise_add_ptx(${scan}_${name} ${scan}/scan.cu -DREPRISE_OPERATOR=${definitions})
  endforeach()
endforeach()

foreach(bits u32 u64)
  reprise_add_ptx(columns_${bits} columns.cu -DREPRISE_ELEMENT=${bits})
endforeach()

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded} "-DHEADERS=${headers}" "-DMODULES=${modules}"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${headers} ${modules}
  VERBATIM)

# Only the toolkit's headers are used: the driver and NVRTC are opened at run time.
add_library(reprise_cuda OBJECT
  aten.cpp
  backlog.cpp
  byte_launch.cpp
  call_cache.cpp
  call_step.cpp
  captured_call.cpp
  captures.cpp
  compiler.cpp
  completion.cpp
  conditional.cpp
  constants.cpp
  context.cpp
  context_graphs.cpp
  cubin.cpp
  cublas.cpp
  cublas_product.cpp
  cuda_source.cpp
  debug_info.cpp
  device.cpp
  device_frame.cpp
  driver.cpp
  event.cpp
  fitted_grids.cpp
  foreign.cpp
  foreign_check.cpp
  globals.cpp
  gpu.cpp
  graph.cpp
  instructions.cpp
  late_error.cpp
  launcher.cpp
  lowering.cpp
  memory_log.cpp
  module.cpp
  mover.cpp
  native_stream.cpp
  nvrtc.cpp
  ordering.cpp
  ptx.cpp
  ptx_accesses.cpp
  ptx_coverage.cpp
  queue.cpp
  schedule.cpp
  statements.cpp
  steering.cpp
  steering_trial.cpp
  stream_memory.cpp
  struct_layouts.cpp
  timing.cpp
  torch_pool.cpp
  wrapper.cpp
  ${embedded})

# Cached and saved code is reused only if sources are rewritten in the same way.
set(rewriting outline.cpp parameter_names.cpp rewriting.cpp tokens.cpp)
target_sources(reprise_cuda PRIVATE ${rewriting})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rewriting})
set(digest "")
foreach(source ${rewriting})
  file(SHA1 ${CMAKE_CURRENT_SOURCE_DIR}/${source} part)
  string(SHA1 digest "${digest}${part}")
endforeach()
target_compile_definitions(reprise_cuda PRIVATE REPRISE_REWRITING_DIGEST="${digest}")

target_include_directories(reprise_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(reprise_cuda PRIVATE reprise_internal)
set_target_properties(reprise_cuda PROPERTIES PTX_MODULES "${modules}")
target_sources(reprise_core PRIVATE $<TARGET_OBJECTS:reprise_cuda>)
