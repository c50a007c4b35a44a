find_package(SQLite3 REQUIRED)

grove_test(grove_store_test SOURCES store_files_test.cc LIBS grove_store SQLite::SQLite3)

# Each of CTest's tests is several of these, which share one PostgreSQL.
add_executable(grove_stores_test directory_test.cc history_contract_test.cc move_test.cc
  postgres_faults_test.cc postgres_open_test.cc rows_contract_test.cc stores.cc)
target_compile_definitions(grove_stores_test PRIVATE GROVE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(grove_stores_test PRIVATE -O0)
target_link_libraries(grove_stores_test PRIVATE grove_store grove_test_processes absl::strings
  SQLite::SQLite3 GTest::gmock GTest::gtest_main)
set_target_properties(grove_stores_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_test(NAME store_contracts COMMAND grove_stores_test --gtest_filter=-Postgres*)
add_test(NAME store_postgres COMMAND grove_stores_test --gtest_filter=Postgres*)
set_tests_properties(store_contracts store_postgres PROPERTIES LABELS e2e TIMEOUT 600)
