# A library for PyTorch's stable ABI, and a driver that only notes what it is asked.
add_library(stable_library MODULE library.cpp)
add_library(stable_noting_driver SHARED noting_driver.c)
set_target_properties(stable_library stable_noting_driver PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures/torch_stable)
set_target_properties(stable_noting_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default)

opyard_add_test(torch_stable_test LABEL plugins
  SOURCES calls_test.cpp deployment_test.cpp devices_test.cpp loading_test.cpp
  LIBRARIES opyard_operator_fixture ${CMAKE_DL_LIBS}
  NEEDS opyard_aten opyard_cli opyard_cpu opyard_meta opyard_torch_stable stable_library
    stable_noting_driver)
