grove_test(grove_engine_test
  SOURCES conformance_test.cc docs_test.cc exerciser.cc loader_test.cc offline_test.cc
    nav2_test.cc property_test.cc rig.cc template_test.cc upgrade_test.cc
    script_test.cc sim_orders_test.cc tick_test.cc unknown_test.cc version3_test.cc work_test.cc
  LIBS grove_cli_offline)
