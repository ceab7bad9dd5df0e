add_library(opyard_autograd_fixture STATIC fixture.cpp)
target_link_libraries(opyard_autograd_fixture PUBLIC opyard opyard_recorded_rules)
add_dependencies(opyard_autograd_fixture opyard_aten opyard_cpu opyard_meta)

opyard_add_plugin(test_c_composites c_composites.c)

opyard_add_test(autograd_test LABEL core
  SOURCES by_hand_test.cpp fallback_test.cpp graph_test.cpp in_place_test.cpp layers_test.cpp
    lifetime_test.cpp
  LIBRARIES opyard_autograd_fixture
  NEEDS test_c_composites)
target_compile_definitions(autograd_test PRIVATE
  OPYARD_C_COMPOSITES="$<TARGET_FILE:test_c_composites>")
