# What other projects get: by add_subdirectory or FetchContent, by `cmake --install` and by CPack.

set(libraries grove_client grove_client_protocol grove_engine grove_messages grove_services)
if(TARGET grove_btcpp)
  set(btcpp_libraries grove_btcpp grove_btcpp_core)
endif()
foreach(library ${libraries} ${btcpp_libraries})
  string(REPLACE grove_ "" name ${library})
  # Robots' code is often a shared library, such as a ROS component.
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${library} PRIVATE -fno-semantic-interposition)
  target_compile_features(${library} PUBLIC cxx_std_20)
endforeach()

if(NOT GROVE_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(TARGET grove-server)
  install(TARGETS grove-server grove COMPONENT programs)
endif()

if(TARGET grove-btcpp-host)
  install(TARGETS grove-btcpp-host COMPONENT programs)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/grove)
set(config ${CMAKE_INSTALL_LIBDIR}/cmake/Grove)
install(TARGETS ${libraries} EXPORT GroveTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/cpp/ DESTINATION ${headers}/client
  FILES_MATCHING PATTERN *.h PATTERN internal EXCLUDE PATTERN examples EXCLUDE)
install(DIRECTORY engine/ DESTINATION ${headers}/engine FILES_MATCHING PATTERN *.h)
install(DIRECTORY ${GROVE_GENERATED_DIR}/grove/v1 proto/grove/v1 DESTINATION ${headers}
  FILES_MATCHING PATTERN *.h PATTERN *.proto)
install(EXPORT GroveTargets NAMESPACE Grove:: DESTINATION ${config})
if(TARGET grove_btcpp)
  install(TARGETS ${btcpp_libraries} EXPORT GroveBtcppTargets)
  install(EXPORT GroveBtcppTargets NAMESPACE Grove:: DESTINATION ${config})
  install(FILES client/btcpp/host.h client/btcpp/options.h DESTINATION ${headers}/btcpp)
endif()
write_basic_package_version_file(GroveConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES client/cmake/GroveConfig.cmake client/cmake/GroveDependencies.cmake
  ${PROJECT_BINARY_DIR}/GroveConfigVersion.cmake DESTINATION ${config})

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME documentation)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/grove)
install(DIRECTORY client/examples/templates DESTINATION ${CMAKE_INSTALL_DATADIR}/grove)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/grove)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME grove)
set(CPACK_PACKAGE_CONTACT "The Grove project")
set(CPACK_PACKAGE_DESCRIPTION "The server, the command line client and the C++ libraries.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Needed only to build against the libraries. gRPC's CMake package insists on finding its plugins.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "libgrpc++-dev, protobuf-compiler-grpc, libprotobuf-dev, libabsl-dev, libtinyxml2-dev")
include(CPack)
