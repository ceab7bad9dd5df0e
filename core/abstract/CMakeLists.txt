target_sources(opyard_core PRIVATE
  algebra.cpp bounds.cpp fake_tensor.cpp interval.cpp mode.cpp mode_scope.cpp polynomial.cpp
  shape.cpp sizes.cpp twins.cpp)
