target_sources(opyard_core PRIVATE
  engine.cpp fallback.cpp fingerprint.cpp formula_node.cpp gradient_math.cpp leaf.cpp
  no_backward.cpp node.cpp provenance.cpp record_call.cpp recording.cpp saved.cpp sealed_kernel.cpp
  stand_in.cpp traced_kernel.cpp unrecorded_run.cpp worker_reads.cpp)
