target_sources(opyard_program PRIVATE
  executable.cpp folding.cpp input_layout.cpp inputs.cpp instance.cpp interpreter.cpp rehearsal.cpp
  reload_watch.cpp replay.cpp staging.cpp stand_ins.cpp unpacking.cpp weights.cpp workload.cpp)
add_subdirectory(delegation)
