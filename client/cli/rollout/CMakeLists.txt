# What `grove rollout` decides, free of I/O.
add_library(grove_cli_rollout STATIC planner.cc verdict.cc)
target_include_directories(grove_cli_rollout PUBLIC ${PROJECT_SOURCE_DIR} ${GROVE_INCLUDE_DIR})
target_link_libraries(grove_cli_rollout PUBLIC grove_messages absl::strings)
target_compile_options(grove_cli_rollout PRIVATE -O0)
