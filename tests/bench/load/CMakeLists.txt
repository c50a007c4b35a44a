find_package(CLI11 CONFIG REQUIRED)

add_executable(grove-bare-server bare_server.cc)
target_link_libraries(grove-bare-server PRIVATE grove_services)

add_executable(grove-load-bench abuses.cc calls.cc fleet.cc guarded_robots.cc halts.cc harm.cc
  history.cc light_executor.cc main.cc own_core.cc probes.cc scale.cc storage.cc support.cc)
target_compile_definitions(grove-load-bench PRIVATE
  GROVE_BARE_SERVER="$<TARGET_FILE:grove-bare-server>" GROVE_SERVER="$<TARGET_FILE:grove-server>")
target_link_libraries(grove-load-bench PRIVATE
  grove_client grove_services grove_store grove_test_processes absl::str_format
  absl::synchronization CLI11::CLI11)
add_dependencies(grove-load-bench grove-bare-server)
