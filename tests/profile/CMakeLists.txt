find_package(nlohmann_json REQUIRED)

add_executable(profile_test profile_test.cpp)
target_link_libraries(profile_test PRIVATE reprise_test_support nlohmann_json::nlohmann_json)
add_test(NAME profile COMMAND profile_test)
set_tests_properties(profile PROPERTIES LABELS threads)
