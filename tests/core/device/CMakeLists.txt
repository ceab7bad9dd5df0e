opyard_add_plugin(plain_device plain_device.c)
set_target_properties(plain_device PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures)

opyard_add_test(device_test LABEL core
  SOURCES allocator_test.cpp driver_test.cpp dtypes_test.cpp fallback_test.cpp gradients_test.cpp
    lazy_device.cpp ledger_device.cpp sharing_test.cpp
  LIBRARIES opyard NEEDS plain_device opyard_aten opyard_cpu opyard_meta)
set_source_files_properties(fallback_test.cpp gradients_test.cpp PROPERTIES
  COMPILE_DEFINITIONS PLAIN_PLUGIN="$<TARGET_FILE:plain_device>")
