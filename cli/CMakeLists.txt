if(OPYARD_SANITIZE STREQUAL "thread")
  opyard_compile_as_release() # it starts no threads
elseif(OPYARD_SANITIZE)
  add_compile_options(-O0) # it compiles in half the time
endif()

find_package(CLI11 REQUIRED)

add_subdirectory(gen)
add_subdirectory(lock)
add_subdirectory(new)

# What reads values and samples from words.
add_library(opyard_words STATIC
  call/literals.cpp conform/sample_book.cpp conform/tensor_literal.cpp)
target_include_directories(opyard_words PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(opyard_words PUBLIC opyard_core PRIVATE opyard_program)

add_executable(opyard_cli
  call/overloads.cpp
  commands/audit.cpp
  commands/call.cpp
  commands/conform.cpp
  commands/doctor.cpp
  commands/explain.cpp
  commands/gen.cpp
  commands/lock.cpp
  commands/lower.cpp
  commands/new.cpp
  commands/ops.cpp
  commands/run.cpp
  commands/schema.cpp
  main.cpp
  report/findings.cpp
  report/html.cpp
  report/listing.cpp
  report/output.cpp
  report/sarif.cpp
  report/values.cpp
  report/workload.cpp
  run/comparer.cpp
  run/input_files.cpp
  run/memory_meter.cpp
  run/profile_report.cpp
  run/profiler.cpp)
target_link_libraries(opyard_cli
  PRIVATE opyard_gen opyard_lock opyard_new opyard_program opyard_words CLI11::CLI11)
add_subdirectory(conform)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS OPYARD_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -O0)
set_source_files_properties(report/sarif.cpp PROPERTIES
  COMPILE_DEFINITIONS OPYARD_VERSION="${PROJECT_VERSION}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.css report/page.js)
file(READ report/page.css page_style)
file(READ report/page.js page_script)
configure_file(report/page.hpp.in report/page.hpp @ONLY)
set_source_files_properties(report/html.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR})
set_target_properties(opyard_cli PROPERTIES OUTPUT_NAME opyard)
add_dependencies(opyard_cli opyard_helper opyard_aten opyard_cpu opyard_meta)
install(TARGETS opyard_cli RUNTIME DESTINATION bin)
