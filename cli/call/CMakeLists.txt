add_library(opyard_call STATIC literals.cpp overloads.cpp)
target_link_libraries(opyard_call PUBLIC opyard_program)
