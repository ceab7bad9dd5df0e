find_package(Boost 1.74 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(opyard_system STATIC
  atomic_file.cpp child_process.cpp cpu_features.cpp digest.cpp elf_check.cpp file_kind.cpp
  input_file.cpp input_stream.cpp sha256.cpp system_library.cpp)
target_link_libraries(opyard_system PUBLIC opyard_support PRIVATE Boost::headers ${CMAKE_DL_LIBS})
target_compile_definitions(opyard_system PRIVATE BOOST_DLL_USE_STD_FS)
# Only the headers: sha256.cpp loads libcrypto when a hash is first needed.
target_include_directories(opyard_system SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR})
target_include_directories(opyard_system SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(digest.cpp PROPERTIES COMPILE_OPTIONS -O2) # it reads whole models

add_subdirectory(linking)
