target_sources(opyard_core PRIVATE
  bind_pattern.cpp custom_definition_rules.cpp custom_kernel_rules.cpp definition.cpp
  deployment.cpp dialect.cpp journal.cpp keys.cpp library.cpp look_up.cpp owner.cpp
  pattern_rules.cpp precedence.cpp registry.cpp retired.cpp runtime.cpp schema_view.cpp table.cpp
  tags.cpp threads.cpp transaction.cpp type_check.cpp)
