find_package(OpenSSL REQUIRED COMPONENTS Crypto)

add_library(opyard_system STATIC
  child_process.cpp cpu_features.cpp elf_check.cpp input_file.cpp open_file.cpp sha256.cpp)
target_link_libraries(opyard_system PUBLIC opyard_support PRIVATE ${CMAKE_DL_LIBS})
# Only the headers: sha256.cpp loads libcrypto when a hash is first needed.
target_include_directories(opyard_system SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR})

add_subdirectory(linking)
