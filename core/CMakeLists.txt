add_compile_definitions(OY_NO_ACCESS_NOTES) # the host's reads are no kernel's

find_package(fmt REQUIRED)

# What every private source needs. They include each other by their path from the project's root.
add_library(opyard_private INTERFACE)
target_include_directories(opyard_private INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(opyard_private INTERFACE opyard::plugin_api fmt::fmt)

add_subdirectory(support)
add_subdirectory(schema)

find_package(Boost 1.74 CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

add_library(opyard_core STATIC
  abstract/algebra.cpp
  abstract/awareness.cpp
  abstract/bounds.cpp
  abstract/fake_call.cpp
  abstract/fake_tensor.cpp
  abstract/fake_values.cpp
  abstract/interval.cpp
  abstract/mode.cpp
  abstract/mode_scope.cpp
  abstract/polynomial.cpp
  abstract/shape.cpp
  abstract/sizes.cpp
  abstract/twins.cpp
  audit/audit.cpp
  audit/explain.cpp
  audit/explanation_report.cpp
  audit/inventory.cpp
  audit/json.cpp
  autograd/engine.cpp
  autograd/fallback.cpp
  autograd/fingerprint.cpp
  autograd/formula_node.cpp
  autograd/gradient_math.cpp
  autograd/kernel_watch.cpp
  autograd/leaf.cpp
  autograd/no_backward.cpp
  autograd/node.cpp
  autograd/provenance.cpp
  autograd/record_call.cpp
  autograd/recording.cpp
  autograd/saved.cpp
  autograd/sealed_kernel.cpp
  autograd/stand_in.cpp
  autograd/traced_kernel.cpp
  autograd/unrecorded_run.cpp
  autograd/worker_reads.cpp
  custom_op/custom_op.cpp
  custom_op/definition_rules.cpp
  custom_op/kernel_rules.cpp
  device/allocator.cpp
  device/backend.cpp
  device/capture.cpp
  device/copy.cpp
  device/cpu_fallback.cpp
  device/device_call.cpp
  device/failures.cpp
  device/driver.cpp
  device/memory.cpp
  device/mirror.cpp
  device/streams.cpp
  dispatch/call.cpp
  dispatch/call_errors.cpp
  dispatch/definition.cpp
  dispatch/deployment.cpp
  dispatch/general_path.cpp
  dispatch/journal.cpp
  dispatch/keys.cpp
  dispatch/library.cpp
  dispatch/owner.cpp
  dispatch/precedence.cpp
  dispatch/redispatch.cpp
  dispatch/registry.cpp
  dispatch/retired.cpp
  dispatch/runtime.cpp
  dispatch/schema_view.cpp
  dispatch/single_kernel.cpp
  dispatch/table.cpp
  dispatch/tags.cpp
  dispatch/threads.cpp
  dispatch/transaction.cpp
  dispatch/type_check.cpp
  graph/graph.cpp
  graph/literals.cpp
  host/abstract_table.cpp
  host/autograd_table.cpp
  host/custom_op_table.cpp
  host/device_table.cpp
  host/errors.cpp
  host/host_table.cpp
  host/look_up.cpp
  host/pattern_table.cpp
  pattern/bind.cpp
  pattern/check.cpp
  pattern/dialect.cpp
  pattern/evaluate.cpp
  pattern/parse.cpp
  tensor/arena.cpp
  tensor/device_names.cpp
  tensor/generator.cpp
  tensor/geometry.cpp
  tensor/large_blocks.cpp
  tensor/placement.cpp
  tensor/tensor.cpp
  tensor/value.cpp)
target_link_libraries(opyard_core
  PUBLIC opyard_schema nlohmann_json::nlohmann_json
  PRIVATE Boost::headers Threads::Threads)

add_subdirectory(graph)
