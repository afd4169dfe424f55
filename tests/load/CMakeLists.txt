# Sanitizers hold freed memory back, so it does not stay flat under them.
if(NOT REPRISE_SANITIZE)
  add_executable(load_test endurance_test.cpp huge_test.cpp)
  reprise_add_suite(load ENVIRONMENT REPRISE_TEST_SMALL=1)
endif()
