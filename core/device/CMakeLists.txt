target_sources(opyard_core PRIVATE
  allocator.cpp backend.cpp capture.cpp copy.cpp driver.cpp failures.cpp lanes.cpp memory.cpp
  streams.cpp)
