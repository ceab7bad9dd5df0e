target_sources(opyard_core PRIVATE
  audit.cpp explain.cpp explanation_report.cpp findings_report.cpp inventory.cpp)
