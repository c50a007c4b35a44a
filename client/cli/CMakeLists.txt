add_subdirectory(offline)
add_subdirectory(rollout)

add_library(grove_cli_export STATIC trace_export.cc)
target_link_libraries(grove_cli_export PUBLIC grove_cli_offline Grove::messages absl::strings)
target_compile_options(grove_cli_export PRIVATE -O0)

add_executable(grove
  cluster.cc control.cc debug.cc health.cc inspect.cc load.cc main.cc mock.cc parse.cc render.cc
  render_orders.cc render_tree.cc rollout.cc session.cc terminal.cc trace.cc trace_story.cc watch.cc
  wording.cc)
target_include_directories(grove PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(grove PRIVATE GROVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(grove PRIVATE
  grove_cli_export grove_cli_rollout grove_health Grove::client absl::str_format absl::strings
  absl::time)
# A command spends its time on the network, and optimising it would double its build time.
target_compile_options(grove PRIVATE -O0)
set_target_properties(grove PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
