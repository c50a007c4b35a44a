find_package(SQLite3 REQUIRED)

grove_test(grove_server_test
  SOURCES durability_test.cc fleet_rig.cc halting_test.cc history_runs_test.cc history_test.cc
    holding_test.cc robots_test.cc runs_test.cc prompt_action_test.cc
    sqlite_store_test.cc tokens_test.cc trees_test.cc waiting_tick_test.cc watch_test.cc
    found_by_simulation_test.cc
  LIBS grove_access grove_store SQLite::SQLite3)
set_target_properties(grove_server_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

grove_test(grove_fleet_test
  SOURCES fleet_rig.cc neighbours_test.cc nothing_lost_test.cc orders_test.cc reconciler_test.cc
    resources_test.cc revisions_test.cc stops_hold_test.cc
  LIBS grove_fleet grove_store)
set_target_properties(grove_fleet_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

grove_test(grove_recorder_test SOURCES fleet_rig.cc recorder_test.cc
  LIBS grove_access grove_cli_export grove_store)

grove_test(grove_debugging_test SOURCES debugging_test.cc explaining_test.cc fleet_rig.cc
  forgotten_halts_test.cc renewals_test.cc
  LIBS grove_fleet grove_store)
