find_package(OpenSSL REQUIRED COMPONENTS Crypto)

add_library(opyard_system STATIC
  atomic_file.cpp child_process.cpp cpu_features.cpp elf_check.cpp file_kind.cpp input_file.cpp
  input_stream.cpp sha256.cpp)
target_link_libraries(opyard_system PUBLIC opyard_support PRIVATE ${CMAKE_DL_LIBS})
# Only the headers: sha256.cpp loads libcrypto when a hash is first needed.
target_include_directories(opyard_system SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR})

add_subdirectory(linking)
