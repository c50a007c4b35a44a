grove_test(grove_overload_test SOURCES doorkeeper_test.cc governor_test.cc LIBS grove_overload)

grove_test(grove_full_server_test LABEL e2e SOURCES ../e2e/fixture.cc full_server_test.cc
  LIBS grove_client grove_services grove_test_processes absl::strings)
