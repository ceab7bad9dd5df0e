find_package(nlohmann_json REQUIRED)

opyard_add_test(program_test LABEL loader
  SOURCES archive_test.cpp calling_test.cpp owned_weights_test.cpp
    damaged_test.cpp expression_test.cpp fixture.cpp limits_test.cpp program_test.cpp
    reload_test.cpp safetensors_test.cpp staging_test.cpp zip_writer.cpp
  LIBRARIES opyard_operator_fixture opyard_program opyard_tensor_file PkgConfig::LIBZIP
  NEEDS opyard_aten opyard_cpu opyard_meta plain_device repacking wrong_relu)

opyard_add_plugin(wrong_relu wrong_relu.c)
opyard_add_plugin(repacking repacking.cpp)
set_target_properties(repacking wrong_relu PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures)

opyard_add_test(run_test LABEL cli
  SOURCES backends_test.cpp run_test.cpp
  LIBRARIES opyard_operator_fixture opyard_tensor_file nlohmann_json::nlohmann_json
  NEEDS bundled_plugins example_scale_shift opyard_cli wrong_relu)
if(TARGET cuda_host)
  add_dependencies(run_test cuda_host)
endif()
opyard_add_gpu_tests(run_test "*/cuda:*.OnCuda*:*.ComparesEachNodeWithTheCpu-*.EveryListed*")
set_source_files_properties(backends_test.cpp PROPERTIES
  COMPILE_DEFINITIONS "POCL_CACHE=\"${OPYARD_POCL_CACHE}\"")
