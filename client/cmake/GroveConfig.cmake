# find_package(Grove) gives Grove::client, the SDK, and Grove::engine.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl CONFIG)
find_dependency(tinyxml2 CONFIG)
find_dependency(Protobuf MODULE)
find_dependency(gRPC CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/GroveTargets.cmake)
