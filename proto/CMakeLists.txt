if(NOT TARGET gRPC::grpc_cpp_plugin)
  find_program(GROVE_GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)
  add_executable(gRPC::grpc_cpp_plugin IMPORTED)
  set_target_properties(gRPC::grpc_cpp_plugin PROPERTIES IMPORTED_LOCATION ${GROVE_GRPC_CPP_PLUGIN})
endif()

# grove_generate(OUT_VAR ROOT dir PROTOS … [GRPC]) runs protoc on PROTOS, named relative to ROOT, and
# sets OUT_VAR to the sources of the messages or, with GRPC, of the services.
set(GROVE_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated CACHE INTERNAL "")
file(MAKE_DIRECTORY ${GROVE_GENERATED_DIR})
function(grove_generate out_var)
  cmake_parse_arguments(ARG "GRPC" "ROOT" "PROTOS" ${ARGN})
  set(suffix pb)
  set(output --cpp_out=${GROVE_GENERATED_DIR})
  if(ARG_GRPC)
    set(suffix grpc.pb)
    set(output --grpc_out=${GROVE_GENERATED_DIR}
      --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  if(Protobuf_VERSION VERSION_LESS 3.15)
    list(APPEND output --experimental_allow_proto3_optional)
  endif()
  foreach(proto ${ARG_PROTOS})
    string(REGEX REPLACE "proto$" ${suffix} stem ${GROVE_GENERATED_DIR}/${proto})
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc -I${ARG_ROOT} -I${PROJECT_SOURCE_DIR}/proto ${output} ${proto}
      DEPENDS ${ARG_ROOT}/${proto} VERBATIM)
    list(APPEND sources ${stem}.cc)
  endforeach()
  # protoc gives the statics of every file the same names.
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set(${out_var} ${sources} PARENT_SCOPE)
endfunction()

set(services grove/v1/tree_service.proto grove/v1/robot_service.proto)

# The messages alone, for code that does no I/O.
grove_generate(message_sources ROOT ${CMAKE_CURRENT_SOURCE_DIR}
  PROTOS grove/v1/common.proto grove/v1/state.proto ${services})
add_library(grove_messages STATIC ${message_sources})
add_library(Grove::messages ALIAS grove_messages)
target_include_directories(grove_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${GROVE_GENERATED_DIR}>)
target_include_directories(grove_messages PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(grove_messages PUBLIC protobuf::libprotobuf)

grove_generate(service_sources ROOT ${CMAKE_CURRENT_SOURCE_DIR} GRPC PROTOS ${services})
add_library(grove_services STATIC ${service_sources})
add_library(Grove::services ALIAS grove_services)
target_link_libraries(grove_services PUBLIC grove_messages gRPC::grpc++)
# Stubs are glue that optimising does not speed up, and the slowest files to optimise.
target_compile_options(grove_services PRIVATE -O1)

if(NOT GROVE_BUILD_PROGRAMS AND NOT GROVE_BUILD_TESTS)
  return()
endif()

# gRPC's standard services, whose files Debian packages as grpc-proto.
find_path(GROVE_GRPC_PROTO_DIR grpc/reflection/v1/reflection.proto PATH_SUFFIXES share/grpc-proto
  DOC "A copy of the grpc/grpc-proto repository" REQUIRED)

grove_generate(health_messages ROOT ${GROVE_GRPC_PROTO_DIR} PROTOS grpc/health/v1/health.proto)
grove_generate(health_service ROOT ${GROVE_GRPC_PROTO_DIR} GRPC PROTOS grpc/health/v1/health.proto)
add_library(grove_health OBJECT ${health_messages} ${health_service})
target_link_libraries(grove_health PUBLIC grove_services)
target_compile_options(grove_health PRIVATE -O1)

# A program cannot link both this and gRPC::grpc++_reflection, which has the same messages.
grove_generate(reflection_messages ROOT ${GROVE_GRPC_PROTO_DIR}
  PROTOS grpc/reflection/v1/reflection.proto grpc/reflection/v1alpha/reflection.proto)
add_library(grove_reflection_messages STATIC ${reflection_messages})
target_link_libraries(grove_reflection_messages PUBLIC grove_messages)
target_compile_options(grove_reflection_messages PRIVATE -O0)
