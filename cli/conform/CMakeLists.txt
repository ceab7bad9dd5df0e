file(GLOB_RECURSE sample_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/plugins/aten/*.samples ${PROJECT_SOURCE_DIR}/plugins/common/*.samples)
foreach(file cli/conform/shared.samples ${sample_files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} text)
  string(APPEND OPYARD_SAMPLES "{\"${file}\", R\"samples(${text})samples\"},\n")
endforeach()
configure_file(built_in_samples.cpp.in built_in_samples.cpp @ONLY)

add_library(opyard_conform STATIC
  advice.cpp compare.cpp curriculum.cpp destination_trial.cpp differentiable_call.cpp fake_trial.cpp
  finite_differences.cpp gradient_trial.cpp guarded_memory.cpp inputs.cpp numbers.cpp patterns.cpp
  plan.cpp random_trial.cpp report.cpp runtimes.cpp sample_book.cpp sensitivity.cpp staged_call.cpp
  supervisor.cpp symbol_values.cpp tensor_literal.cpp tolerance.cpp trial.cpp worker.cpp
  delegation/graph_trial.cpp delegation/program_builder.cpp delegation/random_graph.cpp
  delegation/single_node.cpp delegation/subjects.cpp
  hazards/chains.cpp hazards/device_bytes.cpp hazards/driver_exercises.cpp hazards/head_start.cpp
  hazards/kernel_exercises.cpp hazards/launch.cpp hazards/races.cpp hazards/refills.cpp
  hazards/threads.cpp
  variation/bases.cpp variation/combinations.cpp variation/dimensions.cpp variation/draft.cpp
  variation/operands.cpp variation/relatives.cpp variation/settings.cpp variation/tensors.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/built_in_samples.cpp)
target_link_libraries(opyard_conform
  PUBLIC opyard_program PRIVATE opyard_call opyard_report opyard_system)
