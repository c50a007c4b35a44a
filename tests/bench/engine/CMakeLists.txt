find_package(benchmark CONFIG REQUIRED)
find_package(behaviortree_cpp CONFIG QUIET)

add_executable(grove-engine-bench allocations.cc engine_bench.cc grove_subject.cc)
# Inlined beside their callers, the replaced new and delete look mismatched to g++.
set_source_files_properties(allocations.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(grove-engine-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(grove-engine-bench PRIVATE
  GROVE_BENCH_TREES="${PROJECT_SOURCE_DIR}/tests/bench/trees")
target_link_libraries(grove-engine-bench PRIVATE Grove::engine benchmark::benchmark)
# A module, since the peer may export another release of tinyxml2 than the one that Grove links.
if(behaviortree_cpp_FOUND)
  add_library(grove_bench_peer MODULE peer_subject.cc)
  target_include_directories(grove_bench_peer PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(grove_bench_peer PRIVATE BT::behaviortree_cpp)
  add_dependencies(grove-engine-bench grove_bench_peer)
  target_compile_definitions(grove-engine-bench PRIVATE
    GROVE_BENCH_PEER="$<TARGET_FILE:grove_bench_peer>")
  target_link_libraries(grove-engine-bench PRIVATE ${CMAKE_DL_LIBS})
endif()

add_executable(grove-fleet-bench allocations.cc fleet_bench.cc)
target_link_libraries(grove-fleet-bench PRIVATE grove_fleet grove_store)
