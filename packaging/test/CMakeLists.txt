cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(cpukern 0.1 REQUIRED)

add_executable(shared drop_in.c)
target_link_libraries(shared cpukern::cpukern)

add_executable(static drop_in.c)
target_link_libraries(static cpukern::static)
