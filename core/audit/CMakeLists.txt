target_sources(opyard_core PRIVATE
  audit.cpp explain.cpp explanation_report.cpp inventory.cpp json.cpp)
