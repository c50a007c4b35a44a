grove_test(grove_btcpp_core_test SOURCES core_test.cc LIBS grove_btcpp_core)

# These say that they are skipped if the programs below are not built.
grove_program_test(test_host.py)
grove_program_test(test_tutorials.py)
if(NOT TARGET grove_btcpp)
  return()
endif()

add_library(grove_btcpp_test_nodes MODULE nodes.cc)
target_compile_definitions(grove_btcpp_test_nodes PRIVATE BT_PLUGIN_EXPORT)
target_link_libraries(grove_btcpp_test_nodes PRIVATE ${GROVE_BTCPP_LIBRARY})
set_target_properties(grove_btcpp_test_nodes PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_executable(grove-btcpp-tracer tracer.cc)
target_link_libraries(grove-btcpp-tracer PRIVATE Grove::btcpp)
foreach(target grove_btcpp_test_nodes grove-btcpp-tracer)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

# The library installs its sample nodes if it is built with its examples or its tests.
find_path(GROVE_BTCPP_SAMPLES libdummy_nodes_dyn.so PATH_SUFFIXES share/behaviortree_cpp/bt_plugins
  HINTS ${behaviortree_cpp_DIR}/../../..)
set(GROVE_BTCPP_SOURCE "" CACHE PATH "BehaviorTree.CPP's source, for its tutorials' trees")
set_property(TEST btcpp.test_host btcpp.test_tutorials APPEND PROPERTY ENVIRONMENT
  BTCPP_SAMPLES=${GROVE_BTCPP_SAMPLES} BTCPP_SOURCE=${GROVE_BTCPP_SOURCE})
