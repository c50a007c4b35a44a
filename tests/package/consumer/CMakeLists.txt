# A user's project. It fetches Grove if GROVE_URL is set, and else finds an installed copy.
cmake_minimum_required(VERSION 3.22)
project(Consumer LANGUAGES CXX)

if(GROVE_URL)
  include(FetchContent)
  FetchContent_Declare(Grove GIT_REPOSITORY ${GROVE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Grove)
else()
  find_package(Grove 0.1 REQUIRED)
endif()

# A shared library, as a ROS component is.
add_library(order SHARED order.cc)
target_link_libraries(order PRIVATE Grove::client Grove::engine)
add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE order)
