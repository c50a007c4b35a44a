# grove_program_test(FILE) runs a unittest file that drives the built programs.
function(grove_program_test file)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME directory)
  cmake_path(GET file STEM name)
  set(python_path ${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_BINARY_DIR}/python)
  add_test(NAME ${directory}.${name} COMMAND ${GROVE_PYTHON} -B -m unittest -v ${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${directory}.${name} PROPERTIES LABELS e2e TIMEOUT 600
    ENVIRONMENT "GROVE_BIN_DIR=${PROJECT_BINARY_DIR}/bin;PYTHONPATH=${python_path}"
    SKIP_REGULAR_EXPRESSION "OK \\(skipped")
endfunction()

grove_test(grove_rollout_test SOURCES rollout_test.cc LIBS grove_cli_rollout)

grove_program_test(test_access.py)
grove_program_test(test_connections.py)
grove_program_test(test_replies.py)
grove_program_test(test_debugging.py)
grove_program_test(test_failover.py)
grove_program_test(test_folders.py)
grove_program_test(test_orders.py)
grove_program_test(test_robots.py)
grove_program_test(test_rollout.py)
grove_program_test(test_trace.py)
grove_program_test(test_trees.py)
grove_program_test(test_usage.py)
grove_program_test(test_reflection.py)
