target_sources(opyard_core PRIVATE
  algebra.cpp bounds.cpp interval.cpp mode.cpp mode_scope.cpp polynomial.cpp sizes.cpp twins.cpp)
