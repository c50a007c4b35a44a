find_package(PostgreSQL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(grove_store STATIC backup.cc data_directory.cc database.cc files.cc format.cc
  history_read.cc history_write.cc log_damage.cc loss.cc
  memory_history.cc packed_fleets.cc receipt.cc sqlite_history.cc sqlite_store.cc sqlite_tags.cc
  move/common.cc move/from_postgres.cc move/to_postgres.cc
  postgres/connection.cc postgres/dialer.cc postgres/directory.cc postgres/fleet_store.cc
  postgres/history_cache.cc postgres/history_reader.cc postgres/postgres.cc postgres/rows.cc
  postgres/schema.cc postgres/url.cc postgres/values.cc)
set_target_properties(grove_store PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(grove_store PUBLIC ${PROJECT_SOURCE_DIR}
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(grove_store PUBLIC absl::statusor fmt::fmt grove_stored_messages
  PRIVATE absl::btree absl::strings PostgreSQL::PostgreSQL SQLite::SQLite3 Threads::Threads
  ZLIB::ZLIB)

# The schema, as a string literal.
foreach(part tables directory fleets)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS postgres/${part}.sql)
  file(READ postgres/${part}.sql text)
  string(APPEND schema "${text}")
endforeach()
file(CONFIGURE OUTPUT postgres_schema.inc CONTENT "R\"sql(@schema@)sql\"" @ONLY)

grove_generate(stored_sources ROOT ${PROJECT_SOURCE_DIR} PROTOS server/store/stored.proto)
add_library(grove_stored_messages STATIC ${stored_sources})
target_link_libraries(grove_stored_messages PUBLIC grove_messages)
