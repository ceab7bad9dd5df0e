target_sources(opyard_core PRIVATE
  awareness.cpp call.cpp call_errors.cpp cpu_fallback.cpp destination.cpp device_call.cpp
  evaluate_pattern.cpp fake_call.cpp fake_values.cpp fallback_policy.cpp flexible_entrance.cpp
  general_path.cpp host_scalars.cpp kernel_watch.cpp mirror.cpp prepare_results.cpp redispatch.cpp
  single_kernel.cpp specialised_entrances.cpp unlisted_operator.cpp)
