# opyard_generate(<target> [LISTS <yaml>...] [SELECT <file or name>...] [SCHEMAS <file>...]
#                 [MANIFEST <file>] [NAME <name>] [KEY <key>] [STUBS] [NO_ENTRY])
# Builds what `opyard gen` writes into the target, and generates it again when an input changes.
function(opyard_generate target)
  cmake_parse_arguments(PARSE_ARGV 1 gen "STUBS;NO_ENTRY" "MANIFEST;NAME;KEY" "LISTS;SELECT;SCHEMAS")
  if(gen_UNPARSED_ARGUMENTS OR NOT (gen_LISTS OR gen_SELECT))
    message(FATAL_ERROR "Call it as in opyard_generate(${target} LISTS kernels.yaml).")
  endif()
  if(NOT gen_NAME)
    string(MAKE_C_IDENTIFIER ${target} gen_NAME)
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_generated)

  set(arguments --out ${folder} --name ${gen_NAME})
  set(inputs ${gen_LISTS} ${gen_SCHEMAS} ${gen_MANIFEST})
  foreach(option KEY MANIFEST SCHEMAS SELECT)
    string(TOLOWER --${option} flag)
    foreach(value IN LISTS gen_${option})
      list(APPEND arguments ${flag}=${value})
    endforeach()
  endforeach()
  foreach(value IN LISTS gen_SELECT)
    if(value MATCHES "/|[.](pt2|ya?ml|txt)$" OR EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${value})
      list(APPEND inputs ${value})
    endif()
  endforeach()
  list(TRANSFORM inputs PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]")

  set(files selection.hpp)
  if(gen_LISTS)
    set(files kernels.hpp registrations.cpp)
  endif()
  if(gen_STUBS)
    list(APPEND arguments --stubs)
    list(APPEND files stubs.hpp)
  endif()
  if(gen_NO_ENTRY)
    list(APPEND arguments --no-entry)
  endif()
  list(TRANSFORM files PREPEND ${folder}/)

  if(TARGET opyard_plugin_api) # in opyard's own build
    set(program $<TARGET_FILE:opyard_cli>)
    list(APPEND inputs opyard_cli opyard_aten)
  else()
    cmake_path(SET program NORMALIZE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../bin/opyard)
    list(APPEND inputs ${program})
  endif()

  # Files that do not change keep their time, so a stamp says when they were last looked at. It runs
  # where the lists' paths start, since the plugin cites them as they are given.
  add_custom_command(OUTPUT ${folder}/stamp BYPRODUCTS ${files}
    COMMAND ${CMAKE_COMMAND} -E env --unset=OPYARD_MANIFEST
            ${program} gen ${arguments} ${gen_LISTS}
    COMMAND ${CMAKE_COMMAND} -E touch ${folder}/stamp
    DEPENDS ${inputs}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Generating the sources of ${target}"
    VERBATIM)
  target_sources(${target} PRIVATE ${folder}/stamp ${files})
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
