find_package(nlohmann_json CONFIG REQUIRED)

add_library(grove_cli_offline STATIC
  check.cc expectations.cc field_reader.cc folder.cc held_actions.cc json.cc recording.cc
  replayed_robot.cc scenario.cc sim.cc simulated_robot.cc simulated_run.cc simulator.cc
  source.cc)
target_include_directories(grove_cli_offline PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(grove_cli_offline PUBLIC Grove::engine nlohmann_json::nlohmann_json
  PRIVATE tinyxml2::tinyxml2)
