find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)

target_sources(opyard_program PRIVATE
  archive.cpp archive_file.cpp autocast.cpp call_structure.cpp elements.cpp guard_sources.cpp
  json_tree.cpp npy_header.cpp npy_read.cpp npy_write.cpp pt2_graph.cpp pt2_layout.cpp
  pt2_program.cpp pt2_types.cpp pt2_weights.cpp safetensors.cpp shared_bytes.cpp zip_reader.cpp)
target_link_libraries(opyard_program
  PRIVATE opyard_system PkgConfig::LIBISAL)
target_include_directories(opyard_program SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})

# Only libzip's headers: zip_reader.cpp loads it by its soname when a program is first read.
list(GET LIBZIP_LINK_LIBRARIES 0 libzip_link)
file(REAL_PATH ${libzip_link} libzip_file)
string(REGEX MATCH "libzip\\.so(\\.[0-9]+)?" libzip_soname ${libzip_file})
target_compile_definitions(opyard_program PRIVATE OPYARD_LIBZIP="${libzip_soname}")
target_include_directories(opyard_program SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIRS})
