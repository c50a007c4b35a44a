# Finds what the libraries link, for Grove's own build and for find_package(Grove). Where a system
# has no CMake package, as Ubuntu 22.04 has none for gRPC, pkg-config gives the same targets.

# grove_import(TARGET MODULE...) defines TARGET from pkg-config's modules.
function(grove_import target)
  find_package(PkgConfig REQUIRED)
  string(MAKE_C_IDENTIFIER "grove_${target}" prefix)
  pkg_check_modules(${prefix} REQUIRED IMPORTED_TARGET ${ARGN})
  add_library(${target} INTERFACE IMPORTED)
  target_link_libraries(${target} INTERFACE PkgConfig::${prefix})
endfunction()

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)

# From release 22 on, only Protobuf's own package knows which parts of Abseil it needs.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()

find_package(gRPC CONFIG QUIET)
if(NOT TARGET gRPC::grpc++)
  grove_import(gRPC::grpc++ grpc++ grpc)
endif()

find_package(tinyxml2 CONFIG QUIET)
if(NOT TARGET tinyxml2::tinyxml2)
  grove_import(tinyxml2::tinyxml2 tinyxml2)
endif()
