find_package(cereal REQUIRED)
find_package(nlohmann_json REQUIRED)

target_sources(reprise_core PRIVATE
  code.cpp describe.cpp describe_derived.cpp files.cpp header.cpp load.cpp save.cpp)
target_link_libraries(reprise_core PRIVATE cereal::cereal nlohmann_json::nlohmann_json)
