find_package(OpenMP REQUIRED COMPONENTS CXX)

# The teams of threads are those of the cpu plugin, which survive a fork and a lack of threads.
set(team_sources cpu_quota.cpp deputy.cpp headroom.cpp team.cpp threads.cpp)
list(TRANSFORM team_sources PREPEND ../cpu/)

opyard_add_bundled_plugin(torch_stable plugin.cpp ${team_sources}
  abi/accelerator.cpp abi/constants.cpp abi/containers.cpp abi/factories.cpp abi/functions.cpp
  abi/messages.cpp abi/missing_operators.cpp abi/operators.cpp abi/parallel.cpp
  abi/registration.cpp abi/tensors.cpp
  calls/cuda_driver.cpp calls/enums.cpp calls/gpu_work.cpp calls/kernel.cpp calls/scope.cpp
  calls/stack.cpp
  linking/elf_file.cpp linking/imports.cpp linking/loaded_library.cpp linking/private_copy.cpp
  linking/search.cpp linking/substitutes.cpp linking/symbol_table.cpp)
set_target_properties(opyard_torch_stable PROPERTIES OPYARD_UNITE_FOLDERS ON)
target_link_libraries(opyard_torch_stable PRIVATE
  opyard_plugin_common OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_link_options(opyard_torch_stable PRIVATE LINKER:--gc-sections)
