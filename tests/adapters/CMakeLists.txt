foreach(name configuration install ros2 ros2_logic vda5050 vda5050_logic)
  grove_program_test(test_${name}.py)
endforeach()

# A sourced ROS workspace is on the caller's PYTHONPATH, so that is added to and not replaced.
set_tests_properties(adapters.test_ros2 PROPERTIES
  ENVIRONMENT "GROVE_BIN_DIR=${PROJECT_BINARY_DIR}/bin"
  ENVIRONMENT_MODIFICATION
  "PYTHONPATH=path_list_prepend:${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_BINARY_DIR}/python")
