add_compile_definitions(OY_NO_ACCESS_NOTES) # it reports its kernels' reads itself

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.11 or later, with its headers. "
    "On Debian: apt-get install python3-dev")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
# nanobind would otherwise use -mtls-dialect=gnu2, which clobbers registers in glibc 2.36.
set(NB_HAS_MTLS_GNU2 OFF)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(opyard_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
  src/array_export.cpp src/array_import.cpp src/autograd.cpp src/call.cpp src/constants.cpp
  src/delegate.cpp src/devices.cpp src/errors.cpp src/interpreter.cpp src/kernel.cpp src/library.cpp
  src/loans.cpp src/module.cpp src/ops.cpp src/patterns.cpp src/pickling.cpp src/plugins.cpp
  src/program.cpp src/session.cpp src/signals.cpp src/signature.cpp src/symbols.cpp src/tensor.cpp
  src/torch/addresses.cpp src/torch/guard.cpp src/torch/kernel.cpp src/torch/tensors.cpp
  src/values.cpp src/written_arrays.cpp)
target_include_directories(opyard_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(opyard_python PRIVATE opyard)
# Nothing but its entry is exported, so no other module's copy of a template can be taken for ours.
target_link_options(opyard_python PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(opyard_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  INSTALL_RPATH "$ORIGIN/lib")
add_dependencies(opyard_python opyard_cli bundled_plugins)

# The package's folder is the prefix of an ordinary installation, with these files added.
install(TARGETS opyard_python LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY opyard/ DESTINATION . COMPONENT python EXCLUDE_FROM_ALL
  PATTERN __pycache__ EXCLUDE)

# Lays the package out as a wheel does, for PYTHONPATH=build/release/site.
set(package ${PROJECT_BINARY_DIR}/site/opyard)
set(install ${CMAKE_COMMAND} -E env --unset=DESTDIR
  ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${package})
add_custom_target(python_package
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${package}
  COMMAND ${install} > /dev/null
  COMMAND ${install} --component python > /dev/null
  COMMAND ${Python_EXECUTABLE} -m compileall -q ${package}
  DEPENDS opyard_python)
