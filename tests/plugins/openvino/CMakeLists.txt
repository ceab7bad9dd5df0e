if(NOT TARGET opyard_openvino)
  return()
endif()

opyard_add_test(openvino_test LABEL plugins SOURCES hazards_test.cpp openvino_test.cpp
  LIBRARIES opyard_operator_fixture opyard_conform nlohmann_json::nlohmann_json
  NEEDS opyard_aten opyard_cli opyard_cpu opyard_meta opyard_openvino example_scale_shift)
target_compile_definitions(openvino_test PRIVATE "OPENVINO_DIR=\"${OpenVINO_DIR}\"")
