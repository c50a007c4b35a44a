find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(SQLite3 REQUIRED)

add_subdirectory(store)
add_subdirectory(fleet)

add_library(grove_cluster STATIC cluster/steward.cc)
target_include_directories(grove_cluster PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(grove_cluster PUBLIC absl::statusor)

# What the gRPC and HTTP sides share.
add_library(grove_access STATIC address.cc keyring.cc tokens.cc)
target_link_libraries(grove_access PUBLIC grove_fleet PRIVATE OpenSSL::SSL)
set_target_properties(grove_access PROPERTIES UNITY_BUILD ON)

add_subdirectory(http)

add_executable(grove-server
  rpc/calls.cc
  rpc/credentials.cc
  rpc/event_loop.cc
  rpc/health_methods.cc
  rpc/robot_methods.cc
  rpc/switchboard.cc
  rpc/tree_methods.cc
  server.cc
  worker.cc
  log.cc
  main.cc
  options.cc)
target_compile_definitions(grove-server PRIVATE GROVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(grove-server PRIVATE grove_http
  grove_access grove_store grove_health
  gRPC::grpc++_reflection absl::synchronization CLI11::CLI11 spdlog::spdlog)
set_target_properties(grove-server PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9)
