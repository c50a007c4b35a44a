find_package(benchmark CONFIG REQUIRED)
find_package(behaviortree_cpp CONFIG QUIET)

add_executable(grove-engine-bench allocations.cc engine_bench.cc grove_subject.cc)
target_include_directories(grove-engine-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(grove-engine-bench PRIVATE
  GROVE_BENCH_TREES="${PROJECT_SOURCE_DIR}/tests/bench/trees")
target_link_libraries(grove-engine-bench PRIVATE Grove::engine benchmark::benchmark)
if(behaviortree_cpp_FOUND)
  target_sources(grove-engine-bench PRIVATE peer_subject.cc)
  target_compile_definitions(grove-engine-bench PRIVATE GROVE_BENCH_PEER)
  target_link_libraries(grove-engine-bench PRIVATE BT::behaviortree_cpp)
endif()
