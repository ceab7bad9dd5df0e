find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# The bundled plugins, loaded from their files and called through the dispatcher.
opyard_add_test(operators_test LABEL plugins
  SOURCES
    backends_test.cpp copy_test.cpp factories_test.cpp formula.cpp indexing_test.cpp
    matrix_test.cpp pointwise_test.cpp reduction_test.cpp symbolic_test.cpp views_test.cpp
  LIBRARIES opyard_operator_fixture nlohmann_json::nlohmann_json ${OpenMP_CXX_LIBRARIES}
  NEEDS bundled_plugins)

opyard_add_test(functions_test LABEL plugins
  SOURCES functions_test.cpp variants_test.cpp
  LIBRARIES opyard_operator_fixture
  NEEDS opyard_aten opyard_cpu opyard_meta)

opyard_add_test(along_test LABEL plugins
  SOURCES along_test.cpp derived_test.cpp rarer_test.cpp
  LIBRARIES opyard_operator_fixture
  NEEDS opyard_aten opyard_cpu opyard_meta)

opyard_add_test(movement_test LABEL plugins
  SOURCES movement_test.cpp result_strides_test.cpp
  LIBRARIES opyard_operator_fixture
  NEEDS opyard_aten opyard_cpu opyard_meta)

opyard_add_test(images_test LABEL plugins
  SOURCES images_test.cpp
  LIBRARIES opyard_operator_fixture ${OpenMP_CXX_LIBRARIES}
  NEEDS bundled_plugins)

add_subdirectory(cpu)
add_subdirectory(gradients)
add_subdirectory(opencl)
add_subdirectory(cuda)
add_subdirectory(examples)
