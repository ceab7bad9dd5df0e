add_library(opyard_run STATIC
  comparer.cpp differences.cpp input_files.cpp memory_meter.cpp narrowing.cpp profile_report.cpp
  profiler.cpp)
target_link_libraries(opyard_run
  PUBLIC opyard_program PRIVATE opyard_call opyard_conform opyard_report)
