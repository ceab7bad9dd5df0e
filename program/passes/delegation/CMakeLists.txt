target_sources(opyard_program PRIVATE
  extraction.cpp formulas.cpp insides.cpp offers.cpp partition.cpp presenter.cpp schedule.cpp
  shown_graph.cpp written_memory.cpp)
