add_library(opyard_linking STATIC
  concealment.cpp isolated_load.cpp linker_hooks.cpp loaded_object.cpp own_libraries.cpp
  private_pages.cpp rebinding.cpp residents.cpp shared_library.cpp)
target_link_libraries(opyard_linking PUBLIC opyard_system PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(opyard_linking PRIVATE OPYARD_TRIPLET="${CMAKE_LIBRARY_ARCHITECTURE}")
