add_executable(grove-compat-program release-0.1/program.cc)
target_compile_options(grove-compat-program PRIVATE -O0)
target_link_libraries(grove-compat-program PRIVATE Grove::client)

grove_program_test(test_database.py)
grove_program_test(test_programs.py)
grove_program_test(test_surface.py)
grove_program_test(test_move.py)
set_tests_properties(compat.test_move PROPERTIES
  ENVIRONMENT_MODIFICATION PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/tests/store)
