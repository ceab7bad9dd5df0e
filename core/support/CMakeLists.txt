find_package(nlohmann_json REQUIRED)

add_library(opyard_support STATIC forks.cpp json.cpp policy.cpp printable.cpp table.cpp text.cpp)
target_link_libraries(opyard_support PUBLIC opyard_private PRIVATE nlohmann_json::nlohmann_json)
