# find_package(Grove) gives Grove::client, the SDK, and Grove::engine.
include(${CMAKE_CURRENT_LIST_DIR}/GroveDependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/GroveTargets.cmake)

# And Grove::btcpp, if Grove was built with BehaviorTree.CPP and that is found here too.
if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/GroveBtcppTargets.cmake)
  find_package(behaviortree_cpp CONFIG QUIET)
  if(behaviortree_cpp_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/GroveBtcppTargets.cmake)
  endif()
endif()
