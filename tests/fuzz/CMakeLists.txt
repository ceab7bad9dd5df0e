# Each target's parsers. With libFuzzer they make one program each, and else one test together.
set(fuzz_targets binaries languages lists manifests programs)
list(TRANSFORM fuzz_targets APPEND .cpp OUTPUT_VARIABLE sources)
add_library(fuzz_harnesses STATIC seeds.cpp target.cpp
  ../program/formats/zip_writer.cpp ${sources})
target_link_libraries(fuzz_harnesses PUBLIC opyard_private PRIVATE
  opyard_gen opyard_lock opyard_program opyard_call opyard_conform PkgConfig::LIBZIP)

foreach(style gnu sysv)
  add_library(${style}_hash MODULE ../loader/system/fixtures/library.c)
  target_compile_definitions(${style}_hash PRIVATE ANSWER=1)
  target_compile_options(${style}_hash PRIVATE -fno-sanitize=all)
  target_link_options(${style}_hash PRIVATE
    -fno-sanitize=all -s LINKER:--hash-style=${style},-z,noseparate-code,-z,norelro)
  set_target_properties(${style}_hash PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(fuzz_harnesses ${style}_hash)
endforeach()

if(NOT OPYARD_FUZZ)
  target_link_libraries(fuzz_harnesses PRIVATE opyard_test_support)
  opyard_add_test(fuzz_replay_test LABEL fuzz SOURCES replay_test.cpp LIBRARIES fuzz_harnesses)
  # Never linked, but compiled, so that it cannot rot either.
  add_library(fuzz_main OBJECT libfuzzer_main.cpp)
  target_link_libraries(fuzz_main PRIVATE opyard_private)
  target_compile_definitions(fuzz_main PRIVATE FUZZ_TARGET=languages)
  return()
endif()

target_sources(fuzz_harnesses PRIVATE ../support/files.cpp)
set_source_files_properties(../support/files.cpp PROPERTIES COMPILE_DEFINITIONS
  "OPYARD_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";OPYARD_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")
foreach(target IN LISTS fuzz_targets)
  add_executable(fuzz_${target} libfuzzer_main.cpp)
  target_compile_definitions(fuzz_${target} PRIVATE FUZZ_TARGET=${target})
  target_link_libraries(fuzz_${target} PRIVATE fuzz_harnesses)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
endforeach()

# The parsers need these to link, but spend little time in them, so they are built the quickest way.
foreach(library fuzz_harnesses opyard_core opyard_loader opyard_program)
  target_compile_options(${library} PRIVATE -O0)
endforeach()
target_compile_options(opyard_program PRIVATE
  -fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/ignored.txt)
