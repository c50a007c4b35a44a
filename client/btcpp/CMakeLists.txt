file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${GROVE_INCLUDE_DIR}/grove/btcpp SYMBOLIC)

# The host's logic, which needs no BehaviorTree.CPP.
add_library(grove_btcpp_core STATIC
  core/handles.cc core/instances.cc core/service.cc core/stage.cc)
target_link_libraries(grove_btcpp_core PUBLIC Grove::client PRIVATE absl::strings Threads::Threads)

if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.24)
  set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)
endif()
find_package(behaviortree_cpp CONFIG QUIET)
if(NOT behaviortree_cpp_FOUND)
  message(STATUS "BehaviorTree.CPP was not found: Grove::btcpp and grove-btcpp-host are not built")
  return()
endif()

# It must never link Grove::engine: BehaviorTree.CPP exports another release of tinyxml2.
add_library(grove_btcpp STATIC library/convert.cc library/host.cc library/nodes.cc library/ports.cc)
add_library(Grove::btcpp ALIAS grove_btcpp)
# ROS 2's build of the library has another name for its target.
set(GROVE_BTCPP_LIBRARY behaviortree_cpp::behaviortree_cpp)
if(TARGET BT::behaviortree_cpp)
  set(GROVE_BTCPP_LIBRARY BT::behaviortree_cpp)
endif()
set(GROVE_BTCPP_LIBRARY ${GROVE_BTCPP_LIBRARY} PARENT_SCOPE)
target_link_libraries(grove_btcpp PUBLIC grove_btcpp_core ${GROVE_BTCPP_LIBRARY})

if(GROVE_BUILD_PROGRAMS OR GROVE_BUILD_TESTS)
  find_package(CLI11 CONFIG REQUIRED)
  add_executable(grove-btcpp-host main.cc)
  target_link_libraries(grove-btcpp-host PRIVATE Grove::btcpp CLI11::CLI11)
  # It only reads flags, and optimising that would triple its build time.
  target_compile_options(grove-btcpp-host PRIVATE -O0)
  set_target_properties(grove-btcpp-host PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(programs grove-btcpp-host)
endif()

# The listings in docs/btcpp.md, which the tests run.
if(GROVE_BUILD_TESTS)
  foreach(example before after)
    add_executable(grove-btcpp-${example} examples/${example}.cc)
    target_compile_options(grove-btcpp-${example} PRIVATE -O0)
  endforeach()
  target_link_libraries(grove-btcpp-before PRIVATE ${GROVE_BTCPP_LIBRARY})
  target_link_libraries(grove-btcpp-after PRIVATE Grove::btcpp)
endif()
