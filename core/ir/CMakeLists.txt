target_sources(opyard_core PRIVATE
  arithmetic.cpp graph.cpp literals.cpp number.cpp parse_pattern.cpp)
