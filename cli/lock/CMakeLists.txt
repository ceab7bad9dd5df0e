add_library(opyard_lock STATIC
  compatibility.cpp operator_drift.cpp plugin_drift.cpp read.cpp snapshot.cpp write.cpp)
target_link_libraries(opyard_lock PUBLIC opyard_loader PRIVATE opyard_linking)
