find_package(nlohmann_json REQUIRED)

add_library(opyard_tensor_file STATIC
  atomic_file.cpp elements.cpp file_kind.cpp input_stream.cpp json_tree.cpp npy_header.cpp
  npy_read.cpp npy_write.cpp safetensors.cpp)
target_link_libraries(opyard_tensor_file
  PUBLIC opyard_support PRIVATE opyard_system nlohmann_json::nlohmann_json)
