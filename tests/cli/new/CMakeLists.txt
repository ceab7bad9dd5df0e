opyard_add_test(kit_test LABEL kit SOURCES new_test.cpp
  LIBRARIES nlohmann_json::nlohmann_json NEEDS opyard opyard_cli)

# These build projects as a vendor does, and so without the sanitizers that this tree would need.
if(NOT OPYARD_SANITIZE)
  target_sources(kit_test PRIVATE ../../docs/guide_test.cpp projects_test.cpp)
endif()
