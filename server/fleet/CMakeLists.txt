add_library(grove_fleet STATIC)

# Most of the time to compile one of these files goes on Protobuf's headers.
set_target_properties(grove_fleet PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
function(grove_fleet_sources group)
  target_sources(grove_fleet PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
endfunction()

grove_fleet_sources(lower
  base/alarms.cc
  base/context.cc
  base/outcomes.cc
  base/text.cc
  base/waits.cc
  definitions/digest.cc
  definitions/revisions.cc
  definitions/sources.cc
  durable/archive.cc
  durable/chronicle.cc
  durable/ledger.cc
  registry/executors.cc
  registry/labels.cc
  registry/pauses.cc
  registry/replay.cc
  registry/resources.cc
  registry/selector.cc
  registry/watchers.cc
  values/blackboard.cc
  values/convert.cc
  values/early_readings.cc
  values/encode.cc
  values/large_values.cc
  values/parse.cc
  values/row_values.cc
  values/writes.cc)
grove_fleet_sources(station
  station/claims.cc
  station/execution.cc
  station/execution_rows.cc
  station/journal.cc
  station/mission.cc
  station/mission_debugging.cc
  station/mission_host.cc
  station/mission_rows.cc
  station/mission_runs.cc
  station/mission_ticks.cc
  station/obstacles.cc
  station/order.cc
  station/recent_events.cc
  station/reconciler.cc
  station/reconciler_reports.cc
  station/reconciler_sends.cc
  station/run_log.cc
  station/station.cc
  station/station_effects.cc
  station/station_orders.cc
  station/station_rows.cc
  station/stations.cc
  station/trail.cc)
grove_fleet_sources(recorder
  station/course.cc
  station/json_text.cc
  station/recorder.cc)
grove_fleet_sources(api
  api/debugging.cc
  api/describe.cc
  api/feeds.cc
  api/history.cc
  api/invariants.cc
  api/labels.cc
  api/load.cc
  api/overview.cc
  api/queries.cc
  api/requests.cc
  api/resolve.cc
  api/resources.cc
  api/restore.cc
  api/robot_messages.cc
  api/robots.cc
  api/runs.cc
  api/statistics.cc
  api/stop.cc
  api/sweep.cc
  api/tick.cc
  fleet.cc)

target_include_directories(grove_fleet PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(grove_fleet PUBLIC grove_engine grove_stored_messages absl::btree
  absl::flat_hash_map absl::inlined_vector absl::statusor absl::strings fmt::fmt OpenSSL::Crypto)
find_package(nlohmann_json CONFIG REQUIRED)
target_link_libraries(grove_fleet PRIVATE nlohmann_json::nlohmann_json)

add_custom_target(grove_layers
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake
  COMMENT "Checking the server's layers" VERBATIM)
add_dependencies(grove_fleet grove_layers)
