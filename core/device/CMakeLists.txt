target_sources(opyard_core PRIVATE
  allocator.cpp backend.cpp cache_limit.cpp capture.cpp copy.cpp driver.cpp failures.cpp lanes.cpp
  memory.cpp pieces.cpp planned_memory.cpp streams.cpp)
