# Child processes and a proxy, for these tests and the load generator.
add_library(grove_test_processes STATIC process.cc proxy.cc)
target_include_directories(grove_test_processes PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(grove_test_processes PRIVATE GROVE_SERVER="$<TARGET_FILE:grove-server>")
target_link_libraries(grove_test_processes PUBLIC Threads::Threads)
add_dependencies(grove_test_processes grove-server)

add_executable(grove-test-robot test_robot.cc)
target_link_libraries(grove-test-robot PRIVATE grove_client)

grove_test(grove_e2e_test LABEL e2e
  SOURCES access_test.cc clients_test.cc crash_test.cc fault_test.cc fixture.cc lifecycle_test.cc
    mission_test.cc navigation_test.cc order_crash_test.cc overload_test.cc replay_test.cc
  LIBS grove_client grove_test_processes absl::strings)
add_dependencies(grove_e2e_test grove-test-robot grove-small-robot grove-small-controller
  grove-python grove)

# A program of its own, as it stands between the SDK and the clock.
grove_test(grove_reconnect_test LABEL e2e SOURCES fixture.cc reconnect_test.cc
  LIBS grove_client grove_test_processes absl::strings)
target_link_options(grove_reconnect_test PRIVATE LINKER:--wrap=clock_gettime)
