if(OPYARD_SANITIZE STREQUAL "thread")
  opyard_compile_as_release() # TSan is for core and loader
endif()

add_subdirectory(common)
add_subdirectory(cpu)
add_subdirectory(cuda)

if(OPYARD_SANITIZE MATCHES "address")
  add_compile_options(-O0) # these loop over no elements, and compile in half the time
endif()
add_subdirectory(aten)
add_subdirectory(meta)
add_subdirectory(opencl)
add_subdirectory(examples)
