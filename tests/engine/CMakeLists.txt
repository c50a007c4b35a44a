grove_test(grove_engine_test
  SOURCES conformance_test.cc exerciser.cc property_test.cc
  LIBS grove_cli_offline)
