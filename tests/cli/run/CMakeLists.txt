opyard_add_plugin(fixture_fuser fuser.cpp)
set_target_properties(fixture_fuser PROPERTIES
  OUTPUT_NAME fuser LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures)

opyard_add_test(run_test LABEL cli
  SOURCES backends_test.cpp blobs_test.cpp chip_test.cpp delegates_test.cpp lower_test.cpp
    run_test.cpp
  LIBRARIES opyard_operator_fixture opyard_program_fixture nlohmann_json::nlohmann_json
  NEEDS bundled_plugins chip_plugin example_add_relu example_scale_shift fixture_fuser opyard_cli
    replayer wrong_relu)
if(TARGET example_openblas)
  add_dependencies(run_test example_openblas)
endif()
if(TARGET cuda_host)
  add_dependencies(run_test cuda_host)
endif()
opyard_add_gpu_tests(run_test "*/cuda:*.OnCuda*:*.ComparesEachNodeWithTheCpu-*.EveryListed*")
set_source_files_properties(backends_test.cpp PROPERTIES
  COMPILE_DEFINITIONS "POCL_CACHE=\"${OPYARD_POCL_CACHE}\"")
