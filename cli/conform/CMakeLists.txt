file(GLOB_RECURSE sample_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/plugins/aten/*.samples ${PROJECT_SOURCE_DIR}/plugins/common/*.samples)
foreach(file cli/conform/shared.samples ${sample_files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} text)
  string(APPEND OPYARD_SAMPLES "{\"${file}\", R\"samples(${text})samples\"},\n")
endforeach()
configure_file(built_in_samples.hpp.in built_in_samples.hpp @ONLY)

add_library(opyard_conform STATIC
  compare.cpp destination_trial.cpp differentiable_call.cpp fake_trial.cpp finite_differences.cpp
  gradient_trial.cpp guarded_memory.cpp inputs.cpp numbers.cpp patterns.cpp plan.cpp report.cpp
  runtimes.cpp sample_book.cpp staged_call.cpp supervisor.cpp symbol_values.cpp tensor_literal.cpp
  trial.cpp worker.cpp)
target_include_directories(opyard_conform PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/..)
target_link_libraries(opyard_conform
  PUBLIC opyard_program PRIVATE opyard_call opyard_report opyard_system)
