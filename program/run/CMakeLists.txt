target_sources(opyard_program PRIVATE
  executable.cpp folding.cpp input_layout.cpp inputs.cpp instance.cpp interpreter.cpp
  reload_watch.cpp replay.cpp staging.cpp unpacking.cpp weights.cpp workload.cpp)
