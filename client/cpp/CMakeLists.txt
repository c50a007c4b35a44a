add_library(grove_client INTERFACE)
add_library(Grove::client ALIAS grove_client)
target_include_directories(grove_client INTERFACE $<BUILD_INTERFACE:${GROVE_INCLUDE_DIR}>)
target_link_libraries(grove_client INTERFACE grove_messages absl::status absl::statusor)
