add_compile_definitions(OY_NO_ACCESS_NOTES) # the host's reads are no kernel's

find_package(fmt REQUIRED)

# What every private source needs. They include each other by their path from the project's root.
add_library(opyard_private INTERFACE)
target_include_directories(opyard_private INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(opyard_private INTERFACE opyard::plugin_api fmt::fmt)

add_subdirectory(support)
add_subdirectory(schema)

find_package(Boost 1.74 CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_library(opyard_core STATIC)
target_link_libraries(opyard_core
  PUBLIC opyard_schema
  PRIVATE Boost::headers Threads::Threads)

# From the ground up: each layer includes only those before it.
add_subdirectory(tensor)
add_subdirectory(ir)
add_subdirectory(registry)
add_subdirectory(device)
add_subdirectory(abstract)
add_subdirectory(call)
add_subdirectory(autograd)
add_subdirectory(audit)
add_subdirectory(host)
