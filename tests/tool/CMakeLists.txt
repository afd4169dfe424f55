foreach(maker make_file make_loops make_shapes make_slice)
  add_executable(${maker} ${maker}.cpp)
  target_link_libraries(${maker} PRIVATE reprise)
endforeach()

add_test(NAME tool
  COMMAND ${Python3_EXECUTABLE} -B -m pytest -q --tb=short -c ${CMAKE_CURRENT_SOURCE_DIR}/pytest.ini
    ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST tool PROPERTY ENVIRONMENT REPRISE_BIN=$<TARGET_FILE_DIR:reprise_tool>)
if(TARGET reprise_sim)
  set_property(TEST tool APPEND PROPERTY ENVIRONMENT REPRISE_SIM_DIR=$<TARGET_FILE_DIR:reprise_sim>)
endif()
