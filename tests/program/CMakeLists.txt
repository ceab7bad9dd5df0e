add_library(opyard_program_fixture OBJECT fixture.cpp formats/zip_writer.cpp)
target_link_libraries(opyard_program_fixture
  PUBLIC opyard opyard_program opyard_test_support PkgConfig::LIBZIP)
set(fixtures opyard_program_fixture opyard_operator_fixture)

opyard_add_test(formats_test LABEL program
  SOURCES formats/archive_test.cpp formats/damaged_test.cpp formats/json_tree_test.cpp
    formats/limits_test.cpp formats/npy_test.cpp formats/safetensors_test.cpp
  LIBRARIES ${fixtures}
  NEEDS opyard_aten opyard_cpu opyard_meta)

opyard_add_test(program_test LABEL program
  SOURCES model/expression_test.cpp run/calling_test.cpp run/fusion_test.cpp
    run/owned_weights_test.cpp run/program_test.cpp run/reload_test.cpp run/staging_test.cpp
  LIBRARIES ${fixtures}
  NEEDS opyard_aten opyard_cpu opyard_meta plain_device repacking wrong_relu)

opyard_add_test(device_arena_test LABEL program
  SOURCES run/device_arena_test.cpp ../core/device/lazy_device.cpp
  LIBRARIES ${fixtures}
  NEEDS opyard_aten opyard_cpu opyard_meta)

opyard_add_test(delegation_test LABEL program
  SOURCES delegation/partition_test.cpp delegation/random_test.cpp delegation/running_test.cpp
    passes/fixture.cpp
  LIBRARIES ${fixtures} opyard_conform
  NEEDS opyard_aten opyard_cpu opyard_meta replayer)

opyard_add_plugin(replayer delegation/replayer.cpp)
opyard_add_plugin(wrong_relu run/wrong_relu.c)
opyard_add_plugin(repacking run/repacking.cpp)
set_target_properties(repacking replayer wrong_relu PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures)

opyard_add_test(passes_test LABEL program
  SOURCES passes/backend_test.cpp passes/edge_test.cpp passes/fixture.cpp
  LIBRARIES opyard_program NEEDS opyard_aten opyard_cpu opyard_meta)
