find_package(nlohmann_json REQUIRED)

add_library(opyard_recorded_rules STATIC recorded_rules.cpp)
target_link_libraries(opyard_recorded_rules
  PUBLIC opyard_test_support PRIVATE nlohmann_json::nlohmann_json)

add_library(opyard_dispatch_fixture STATIC fixture.cpp)
target_link_libraries(opyard_dispatch_fixture PUBLIC opyard_core opyard_recorded_rules)

opyard_add_test(registry_test LABEL core
  SOURCES keys_test.cpp lifetime_test.cpp rules_test.cpp tables_test.cpp
  LIBRARIES opyard_dispatch_fixture)

opyard_add_test(pattern_test LABEL core
  SOURCES dialect_test.cpp patterns_test.cpp
  LIBRARIES opyard_operator_fixture opyard_program
  NEEDS opyard_aten opyard_cpu opyard_meta)
