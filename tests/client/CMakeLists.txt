grove_test(grove_client_test
  SOURCES action_test.cc executor_session_test.cc feeder_session_test.cc options_test.cc
    search_test.cc value_test.cc
  LIBS grove_client)
