find_package(CLI11 REQUIRED)

add_executable(opyard_cli
  audit.cpp call.cpp compile.cpp conform.cpp doctor.cpp explain.cpp gen.cpp lock.cpp lower.cpp
  main.cpp new.cpp ops.cpp run.cpp schema.cpp)
target_link_libraries(opyard_cli PRIVATE
  opyard_call opyard_conform opyard_gen opyard_lock opyard_new opyard_pytorch opyard_report
  opyard_run CLI11::CLI11)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS OPYARD_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -O0)
set_target_properties(opyard_cli PROPERTIES OUTPUT_NAME opyard)
add_dependencies(opyard_cli opyard_helper opyard_aten opyard_cpu opyard_meta)
install(TARGETS opyard_cli RUNTIME DESTINATION bin)
