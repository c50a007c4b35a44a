find_package(CLI11 CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)

add_executable(grove-bare-server bare_server.cc)
target_include_directories(grove-bare-server PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(grove-bare-server PRIVATE grove_services)

add_executable(grove-load-bench
  abuses.cc calls.cc fleet.cc guarded_robots.cc halts.cc harm.cc history.cc light_executor.cc
  main.cc own_core.cc probes.cc scale.cc storage.cc support.cc
  crowd/cheap_link.cc crowd/crowd.cc crowd/reactor.cc crowd/robot.cc crowds.cc failover.cc
  overload.cc)
target_compile_definitions(grove-load-bench PRIVATE
  GROVE_BARE_SERVER="$<TARGET_FILE:grove-bare-server>" GROVE_SERVER="$<TARGET_FILE:grove-server>"
  GROVE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(grove-load-bench PRIVATE
  grove_client grove_services grove_store grove_test_processes absl::str_format
  absl::synchronization CLI11::CLI11 PkgConfig::NGHTTP2)
set_target_properties(grove-load-bench PROPERTIES UNITY_BUILD_BATCH_SIZE 9)
add_dependencies(grove-load-bench grove-bare-server)
