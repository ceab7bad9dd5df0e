find_package(PkgConfig REQUIRED)
pkg_check_modules(MINIZIP REQUIRED IMPORTED_TARGET minizip)
find_package(ZLIB REQUIRED)

add_library(opyard_program STATIC
  archive.cpp autocast.cpp call_structure.cpp pt2_graph.cpp pt2_program.cpp pt2_types.cpp pt2_weights.cpp)
target_link_libraries(opyard_program
  PUBLIC opyard_graph PRIVATE opyard_tensor_file PkgConfig::MINIZIP ZLIB::ZLIB)
