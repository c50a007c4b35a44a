find_package(httplib CONFIG QUIET)
if(NOT TARGET httplib::httplib)
  grove_import(httplib::httplib cpp-httplib)
endif()
grove_import(grove::re2 re2)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

# The files of page/ go into the program as string literals.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/page page/*)
foreach(asset ${assets})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${asset})
  file(READ page/${asset} text)
  string(APPEND asset_list "{\"/${asset}\", R\"asset(${text})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT assets.inc CONTENT "@asset_list@" @ONLY)

add_library(grove_page STATIC assets.cc)
target_include_directories(grove_page PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})

add_library(grove_http STATIC
  case_download.cc connection.cc fleet_view.cc http_server.cc json.cc metrics.cc remote.cc site.cc
  survey.cc tree_view.cc views.cc)
target_link_libraries(grove_http PUBLIC grove_access
  PRIVATE grove_page grove_cli_export grove::re2 httplib::httplib nlohmann_json::nlohmann_json
  prometheus-cpp::core OpenSSL::SSL)
set_target_properties(grove_http PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
