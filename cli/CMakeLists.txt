opyard_optimise_lightly()
if(OPYARD_SANITIZE STREQUAL "thread")
  opyard_compile_as_release() # only conform starts threads, and they are to race
elseif(OPYARD_SANITIZE)
  add_compile_options(-O0) # it compiles in half the time
endif()

# Each folder includes only those before it.
add_subdirectory(report)
add_subdirectory(call)
add_subdirectory(conform)
add_subdirectory(gen)
add_subdirectory(lock)
add_subdirectory(new)
add_subdirectory(pytorch)
add_subdirectory(run)
add_subdirectory(commands)
