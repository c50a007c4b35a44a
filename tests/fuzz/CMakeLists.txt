# libFuzzer targets. Configure a build directory of their own, with clang++: the engine itself is
# instrumented.
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(grove_engine PUBLIC -O1 -g1 -fsanitize=fuzzer-no-link ${sanitizers})
target_link_options(grove_engine PUBLIC ${sanitizers})

foreach(name loader script)
  add_executable(grove-fuzz-${name} ${name}_fuzzer.cc ../engine/exerciser.cc)
  target_include_directories(grove-fuzz-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(grove-fuzz-${name} PRIVATE Grove::engine)
  target_link_options(grove-fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()
