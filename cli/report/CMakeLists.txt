set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css page.js)
file(READ page.css page_style)
file(READ page.js page_script)
configure_file(page.hpp.in page.hpp @ONLY)

add_library(opyard_report STATIC
  findings.cpp graph_page.cpp html.cpp html_page.cpp listed_program.cpp listing.cpp output.cpp
  partitions.cpp sarif.cpp values.cpp workload.cpp)
target_compile_definitions(opyard_report PRIVATE OPYARD_VERSION="${PROJECT_VERSION}")
target_include_directories(opyard_report PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(opyard_report PUBLIC opyard_program)
