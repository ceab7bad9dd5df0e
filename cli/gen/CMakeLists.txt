find_package(Boost 1.74 CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(YAML_CPP REQUIRED IMPORTED_TARGET yaml-cpp)

add_library(opyard_gen STATIC
  cxx_text.cpp generated_files.cpp kernel_list.cpp plugin_plan.cpp plugin_sources.cpp
  registrations.cpp schema_book.cpp selection.cpp signature.cpp yaml.cpp)
target_link_libraries(opyard_gen
  PRIVATE opyard_program Boost::headers PkgConfig::YAML_CPP)
