add_library(grove_simulation STATIC
  desk.cc dispatcher.cc oracle.cc plans.cc robots.cc scenario.cc supervisor.cc
  watcher.cc rules/clean_ups.cc rules/guards.cc rules/outcomes.cc rules/pauses.cc rules/steps.cc
  rules/stops.cc
  clerk.cc historian.cc warden.cc rules/inputs.cc rules/irreversibles.cc rules/queues.cc
  rules/resources.cc rules/revisions.cc
  debugger.cc rules/breakpoints.cc
  host.cc lone_server.cc service.cc rules/owners.cc
  cluster/cluster.cc cluster/database.cc cluster/member.cc cluster/memory_directory.cc
  cluster/router.cc)
target_link_libraries(grove_simulation PUBLIC
  grove_cluster grove_fleet grove_store grove_client_protocol)
set_target_properties(grove_simulation PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(grove_simulation_sdks STATIC cpp_sdk.cc python_sdk.cc)
target_include_directories(grove_simulation_sdks PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(grove_simulation_sdks PUBLIC grove_client_protocol PRIVATE absl::strings)
target_compile_definitions(grove_simulation_sdks PRIVATE
  GROVE_PYTHON_SESSIONS="${CMAKE_CURRENT_SOURCE_DIR}/python_sessions.py"
  GROVE_PYTHON_PACKAGE="${PROJECT_BINARY_DIR}/python")
add_dependencies(grove_simulation_sdks grove-python)
target_link_libraries(grove_simulation PUBLIC grove_simulation_sdks)

add_executable(grove-simulation main.cc)
target_link_libraries(grove-simulation PRIVATE grove_simulation)

grove_test(grove_simulation_test SOURCES simulation_test.cc steward_test.cc LIBS grove_simulation)
grove_test(grove_replay_test SOURCES archivist.cc replay_test.cc
  LIBS grove_cli_export grove_simulation)
