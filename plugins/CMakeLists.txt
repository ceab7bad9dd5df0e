if(OPYARD_SANITIZE STREQUAL "thread")
  opyard_compile_as_release() # TSan is for core and loader
endif()

get_directory_property(outer_definitions COMPILE_DEFINITIONS)
add_compile_definitions(OY_NO_ACCESS_NOTES) # autograd traces none of the bundled kernels
add_subdirectory(common)
add_subdirectory(cpu)
add_subdirectory(cuda)

if(OPYARD_SANITIZE MATCHES "address")
  add_compile_options(-O0) # these loop over no elements, and compile in half the time
endif()
add_subdirectory(aten)
add_subdirectory(meta)
add_subdirectory(opencl)
add_subdirectory(openvino)
add_subdirectory(torch_stable)

set_property(DIRECTORY PROPERTY COMPILE_DEFINITIONS ${outer_definitions})
add_subdirectory(examples)
