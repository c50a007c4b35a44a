# The robots' protocols, free of I/O, so that a simulation can drive them.
add_library(grove_client_protocol STATIC
  internal/executor_session.cc internal/feeder_session.cc internal/report_fitting.cc
  internal/search.cc)
target_include_directories(grove_client_protocol PUBLIC $<BUILD_INTERFACE:${GROVE_INCLUDE_DIR}>)
target_link_libraries(grove_client_protocol PUBLIC grove_messages)

add_library(grove_client STATIC
  action.cc action_harness.cc connection.cc controller.cc controller_follow.cc
  controller_short_forms.cc executor.cc feeder.cc value.cc internal/boot_clock.cc internal/caller.cc
  internal/dialer.cc internal/execution.cc internal/io_thread.cc internal/line.cc internal/link.cc
  internal/status_reporter.cc internal/thread_pool.cc internal/wire_check.cc)
add_library(Grove::client ALIAS grove_client)
target_compile_features(grove_client PUBLIC cxx_std_20)
target_link_libraries(grove_client
  PUBLIC grove_client_protocol absl::status absl::statusor
  PRIVATE grove_services absl::strings Threads::Threads)

# The listings in docs/robots.md and docs/controllers.md, which the tests run.
if(GROVE_BUILD_TESTS)
  foreach(example robot controller)
    add_executable(grove-small-${example} examples/small_${example}.cc)
    target_link_libraries(grove-small-${example} PRIVATE Grove::client)
  endforeach()
endif()
