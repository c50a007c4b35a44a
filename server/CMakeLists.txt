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

# The decisions of overload protection, without their I/O.
add_library(grove_overload STATIC rpc/overload/doorkeeper.cc rpc/overload/governor.cc)
target_include_directories(grove_overload PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(grove_overload PUBLIC absl::flat_hash_map absl::strings)

# What the gRPC and HTTP sides share.
add_library(grove_access STATIC address.cc keyring.cc tokens.cc)
target_link_libraries(grove_access PUBLIC grove_fleet PRIVATE grove_store OpenSSL::SSL)
set_target_properties(grove_access PROPERTIES UNITY_BUILD ON)

add_subdirectory(http)

grove_generate(view_messages ROOT ${PROJECT_SOURCE_DIR} PROTOS server/views.proto)
grove_generate(view_service ROOT ${PROJECT_SOURCE_DIR} GRPC PROTOS server/views.proto)
add_library(grove_views STATIC ${view_messages} ${view_service})
target_link_libraries(grove_views PUBLIC grove_services)
target_compile_options(grove_views PRIVATE -O1)

add_executable(grove-server)
# Each group is compiled as one file.
function(grove_server_sources group)
  target_sources(grove-server PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
endfunction()
grove_server_sources(calls rpc/calls.cc rpc/credentials.cc rpc/event_loop.cc rpc/forwarder.cc
  rpc/health.cc rpc/listener.cc rpc/method.cc rpc/reflection.cc rpc/router.cc rpc/switchboard.cc
  rpc/wire.cc rpc/overload/load_meter.cc rpc/overload/triage.cc)
grove_server_sources(methods rpc/robot_methods.cc rpc/tree_methods.cc rpc/view_methods.cc)
grove_server_sources(hosting hosting/front_seat.cc hosting/host.cc hosting/local_gateway.cc
  hosting/lone_council.cc hosting/residents.cc hosting/roster_methods.cc hosting/shared_council.cc
  hosting/side_seat.cc server.cc)
grove_server_sources(program log.cc main.cc options.cc worker.cc)
target_compile_definitions(grove-server PRIVATE GROVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(grove-server PRIVATE grove_http grove_access grove_cluster grove_overload
  grove_store grove_health grove_reflection_messages grove_views absl::synchronization
  CLI11::CLI11 spdlog::spdlog)
set_target_properties(grove-server PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
