find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# grove_test(NAME SOURCES … LIBS … [LABEL label]) builds one GoogleTest program for CTest.
function(grove_test name)
  cmake_parse_arguments(ARG "" "LABEL" "SOURCES;LIBS" ${ARGN})
  if(NOT ARG_LABEL)
    set(ARG_LABEL unit)
  endif()
  add_executable(${name} ${ARG_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${name} PRIVATE
    GROVE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" GROVE_BIN_DIR="${PROJECT_BINARY_DIR}/bin")
  # Optimising test bodies costs far more build time than it saves.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${ARG_LIBS} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${ARG_LABEL} TIMEOUT 300)
endfunction()

add_subdirectory(engine)
add_subdirectory(client)
add_subdirectory(server)
add_subdirectory(simulation)
add_subdirectory(e2e)
add_subdirectory(cli)
add_subdirectory(python)
add_subdirectory(compat)
add_subdirectory(dashboard)
add_subdirectory(docs)
add_subdirectory(package)
if(GROVE_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
