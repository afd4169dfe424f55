cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(reprise 0.1 REQUIRED)
add_executable(replay_saved replay_saved.c)
set_target_properties(replay_saved PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(replay_saved PRIVATE reprise::reprise)
