set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures)

opyard_add_plugin(gen_vendor vendor.cpp)
opyard_generate(gen_vendor LISTS vendor.yaml awkward.yaml STUBS)

opyard_add_test(gen_test LABEL gen
  SOURCES files_test.cpp limits_test.cpp lists_test.cpp selection_test.cpp vendor_test.cpp
  LIBRARIES opyard nlohmann_json::nlohmann_json NEEDS opyard_cli gen_vendor)

# These only compile and link more, which a sanitizer would repeat to no purpose.
if(OPYARD_SANITIZE)
  return()
endif()
target_sources(gen_test PRIVATE builds_test.cpp selected_cpu_test.cpp)
target_link_libraries(gen_test PRIVATE
  opyard_operator_fixture opyard_plugin_common opyard_program)

file(GLOB executorch_lists ${PROJECT_SOURCE_DIR}/../shared/kernel_lists/*.yaml)
foreach(list IN LISTS executorch_lists)
  cmake_path(GET list STEM name)
  opyard_add_plugin(gen_${name})
  opyard_generate(gen_${name} LISTS ${list} STUBS)
  add_dependencies(gen_test gen_${name})
endforeach()

# One build serves the checks of both programs, the larger of which may be absent.
file(GLOB resnets ${PROJECT_SOURCE_DIR}/../shared/programs/resnet/*.pt2)
opyard_add_selected_cpu(selected_cpu
  SELECT ${PROJECT_SOURCE_DIR}/tests/programs/files/layers.pt2 ${resnets})
add_dependencies(gen_test selected_cpu)
