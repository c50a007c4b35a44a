add_executable(grove-simulated-robot simulated_robot.cc)
target_link_libraries(grove-simulated-robot PRIVATE Grove::client absl::str_format)

add_executable(grove-demo-controller demo_controller.cc)
target_link_libraries(grove-demo-controller PRIVATE Grove::client absl::str_format)
