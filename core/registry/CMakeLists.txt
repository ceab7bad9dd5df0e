target_sources(opyard_core PRIVATE
  accepted_dtypes.cpp bind_pattern.cpp custom_definition_rules.cpp custom_kernel_rules.cpp
  decompositions.cpp definition.cpp delegate.cpp deployment.cpp dialect.cpp journal.cpp kernel.cpp
  keys.cpp library.cpp look_up.cpp not_found.cpp owner.cpp pattern_rules.cpp precedence.cpp
  registry.cpp retired.cpp running_device.cpp runtime.cpp schema_view.cpp table.cpp tags.cpp
  threads.cpp transaction.cpp type_check.cpp)
