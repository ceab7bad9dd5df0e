find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# The bundled plugins, loaded from their files and called through the dispatcher.
opyard_add_test(backends_test LABEL plugins
  SOURCES backends_test.cpp
  LIBRARIES opyard_operator_fixture nlohmann_json::nlohmann_json
  NEEDS bundled_plugins)

add_subdirectory(aten)
add_subdirectory(chip)
add_subdirectory(cpu)
add_subdirectory(opencl)
add_subdirectory(openvino)
add_subdirectory(torch_stable)
add_subdirectory(cuda)
add_subdirectory(examples)
