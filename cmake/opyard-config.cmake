# find_package(opyard) gives:
#   opyard_add_plugin(<target> <source>...)  builds a plugin
#   opyard_generate(<target> LISTS ...)      adds what `opyard gen` writes to one
#   opyard::plugin_api                       the headers that a plugin needs; nothing is linked
#   opyard::opyard                           libopyard.so, for a program that embeds the runtime
if(CMAKE_VERSION VERSION_LESS 3.22)
  set(opyard_FOUND FALSE)
  set(opyard_NOT_FOUND_MESSAGE "opyard needs CMake 3.22 or later, and this is ${CMAKE_VERSION}.")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/opyard-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpyardGenerate.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpyardPlugin.cmake")
