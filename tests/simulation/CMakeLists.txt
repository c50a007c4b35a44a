add_library(grove_simulation STATIC
  dispatcher.cc oracle.cc plans.cc robots.cc scenario.cc server_machine.cc)
target_link_libraries(grove_simulation PUBLIC grove_fleet grove_client_protocol)
target_compile_options(grove_simulation PRIVATE -O1)
set_target_properties(grove_simulation PROPERTIES UNITY_BUILD ON)

add_executable(grove-simulation main.cc)
target_link_libraries(grove-simulation PRIVATE grove_simulation)

grove_test(grove_simulation_test SOURCES simulation_test.cc LIBS grove_simulation)
