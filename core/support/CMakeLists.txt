add_library(opyard_support STATIC forks.cpp policy.cpp printable.cpp table.cpp text.cpp)
target_link_libraries(opyard_support PUBLIC opyard_private)
