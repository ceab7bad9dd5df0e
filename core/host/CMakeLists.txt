target_sources(opyard_core PRIVATE
  abstract_table.cpp autograd_table.cpp custom_op.cpp custom_op_table.cpp device_table.cpp
  errors.cpp hooks.cpp host_table.cpp pattern_table.cpp)
