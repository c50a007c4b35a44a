find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(grove_store STATIC backup.cc database.cc files.cc format.cc
  history_read.cc history_write.cc log_damage.cc loss.cc
  memory_history.cc receipt.cc sqlite_history.cc sqlite_store.cc)
set_target_properties(grove_store PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(grove_store PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(grove_store PUBLIC absl::statusor fmt::fmt grove_stored_messages
  PRIVATE absl::btree absl::strings SQLite::SQLite3 ZLIB::ZLIB)

grove_generate(stored_sources ROOT ${PROJECT_SOURCE_DIR} PROTOS server/store/stored.proto)
add_library(grove_stored_messages STATIC ${stored_sources})
target_link_libraries(grove_stored_messages PUBLIC grove_messages)
