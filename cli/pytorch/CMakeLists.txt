add_library(opyard_pytorch STATIC checks.cpp inspection.cpp inventory.cpp keys.cpp observer.cpp)
target_link_libraries(opyard_pytorch PUBLIC opyard_lock opyard_report PRIVATE opyard_system)

# The observer lies beside the helper program, in the build tree as in an installation.
file(GLOB observer_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  opyard_observer/*.py)
foreach(file ${observer_files})
  configure_file(${file} ${PROJECT_BINARY_DIR}/${OPYARD_PRIVATE_DIR}/${file} COPYONLY)
endforeach()
install(FILES ${observer_files} DESTINATION ${OPYARD_PRIVATE_DIR}/opyard_observer)
