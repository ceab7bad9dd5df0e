file(GLOB_RECURSE sample_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/plugins/aten/*.samples ${PROJECT_SOURCE_DIR}/plugins/common/*.samples)
foreach(file cli/conform/shared.samples ${sample_files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} text)
  string(APPEND OPYARD_SAMPLES "{\"${file}\", R\"samples(${text})samples\"},\n")
endforeach()
configure_file(built_in_samples.hpp.in built_in_samples.hpp @ONLY)

target_include_directories(opyard_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/..)
target_sources(opyard_cli PRIVATE
  compare.cpp differentiable_call.cpp fake_trial.cpp finite_differences.cpp gradient_trial.cpp
  guarded_memory.cpp inputs.cpp patterns.cpp plan.cpp report.cpp runtimes.cpp
  staged_call.cpp supervisor.cpp symbol_values.cpp trial.cpp worker.cpp)
target_link_libraries(opyard_cli PRIVATE opyard_system)
# These only pass JSON along, which is slow to optimise.
set_source_files_properties(report.cpp supervisor.cpp worker.cpp
  TARGET_DIRECTORY opyard_cli PROPERTIES COMPILE_OPTIONS -O0)
