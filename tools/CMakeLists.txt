find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# These mostly word reports, and the JSON library is slow to optimise. As an archive they are linked
# last, so that the optimised copy of an inline function is the one kept.
add_library(reprise_tool_reports STATIC
  doctor.cpp drawing.cpp inspect.cpp op_text.cpp profile.cpp run.cpp session.cpp targets.cpp)
target_compile_options(reprise_tool_reports PRIVATE -O0)
target_link_libraries(reprise_tool_reports PRIVATE reprise reprise_files nlohmann_json::nlohmann_json)

add_executable(reprise_tool
  inputs.cpp main.cpp npy.cpp report.cpp sweep.cpp validate.cpp values.cpp)
target_compile_options(reprise_tool PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(reprise_tool
  PRIVATE reprise_tool_reports reprise reprise_files absl::strings CLI11::CLI11
    nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# Each shared library that is loaded adds to the start of every command.
target_link_options(reprise_tool PRIVATE LINKER:--as-needed)
set_target_properties(reprise_tool PROPERTIES OUTPUT_NAME reprise)
