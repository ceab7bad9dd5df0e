# They land in build/<preset>/examples, from where one can be dropped into a deployment.
function(opyard_add_example source)
  cmake_path(GET source STEM name)
  opyard_add_plugin(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endfunction()

opyard_add_example(scale_shift.c)
opyard_add_example(dangling.c)
opyard_add_example(cube.c)
opyard_add_example(activations.cpp)
opyard_add_example(add_relu.c)
opyard_add_example(npu.c)

add_executable(example_train train.cpp)
target_link_libraries(example_train PRIVATE opyard)
set_target_properties(example_train PROPERTIES
  OUTPUT_NAME train RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
add_dependencies(example_train bundled_plugins example_activations)
configure_file(train.toml ${PROJECT_BINARY_DIR}/examples/train.toml COPYONLY)

find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(OPENBLAS openblas)
endif()
if(OPENBLAS_FOUND)
  opyard_add_example(openblas.c)
  target_include_directories(example_openblas SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIRS})
elseif(OPYARD_REQUIRE_OPENBLAS)
  message(FATAL_ERROR "pkg-config does not find openblas. Install its development package.")
endif()
