cmake_minimum_required(VERSION 3.13)
project(consumer C CXX)

find_package(shmtrace 9999 QUIET)
if(shmtrace_FOUND)
  message(FATAL_ERROR "a request for a later version was granted")
endif()
find_package(shmtrace ${WANTED} EXACT REQUIRED)
find_package(shmtrace REQUIRED)

add_executable(shared markers.c)
target_link_libraries(shared shmtrace::shmtrace)

add_executable(static markers.c)
target_link_libraries(static shmtrace::static)

add_executable(control control.cc)
target_link_libraries(control shmtrace::control shmtrace::shmtrace)

add_executable(lttng lttng.c)
target_link_libraries(lttng shmtrace::lttng)
