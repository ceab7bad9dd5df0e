# Compiler settings and the layout of the build tree, for every target of the project.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
foreach(language C CXX)
  set(CMAKE_${language}_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_${language}_FLAGS_DAILY "-O0 -g1")
  set(CMAKE_${language}_FLAGS_SANITIZE "-Og -g1 -fno-omit-frame-pointer")
endforeach()

# The build tree is laid out like an installed one, so both find their plugins the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(OPYARD_PRIVATE_DIR lib/opyard)

add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers)

# Audits then show `plugins/cpu/x.cpp:12` wherever the checkout is. ccache passes relative paths.
file(RELATIVE_PATH OPYARD_WAY_BACK ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/CMakeLists.txt)
cmake_path(REMOVE_FILENAME OPYARD_WAY_BACK)
add_compile_options(
  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -fmacro-prefix-map=${OPYARD_WAY_BACK}=)
if(OPYARD_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports overlapping copies inside std::string's operator+ that cannot happen.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
endif()

if(OPYARD_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC takes a source that a unit includes for a header, which must not use unnamed namespaces.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
  # Its garbage collector would otherwise take a tenth of the time of a large unit.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:--param=ggc-min-heapsize=524288>)
endif()

if(OPYARD_SANITIZE)
  add_compile_options(-fsanitize=${OPYARD_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${OPYARD_SANITIZE})
  if(OPYARD_SANITIZE STREQUAL "thread")
    string(REPLACE -Og -O0 CMAKE_CXX_FLAGS_SANITIZE ${CMAKE_CXX_FLAGS_SANITIZE}) # it builds sooner
  endif()
  if(OPYARD_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_compile_options(-Wno-tsan) # it does not model fences, and warns about each
  endif()
endif()

# Leaves the rest of a folder uninstrumented. With the flags of a release, ccache has its objects.
macro(opyard_compile_as_release)
  get_directory_property(options COMPILE_OPTIONS)
  list(FILTER options EXCLUDE REGEX "sanitize|tsan")
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}" COMPILE_DEFINITIONS "")
  foreach(flags C_FLAGS_SANITIZE CXX_FLAGS_SANITIZE C_FLAGS_DAILY CXX_FLAGS_DAILY)
    set(CMAKE_${flags} ${CMAKE_CXX_FLAGS_RELEASE})
  endforeach()
endmacro()

# For a folder whose code waits for files and processes, and gains nothing from -O2 but build time.
macro(opyard_optimise_lightly)
  string(REPLACE -O2 -O1 CMAKE_CXX_FLAGS_RELEASE ${CMAKE_CXX_FLAGS_RELEASE})
endmacro()

find_program(OPYARD_CCACHE ccache)
if(OPYARD_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${OPYARD_CCACHE})
endif()

find_program(OPYARD_MOLD mold)
if(OPYARD_MOLD AND CMAKE_BUILD_TYPE STREQUAL "Daily")
  add_link_options(-fuse-ld=mold)
endif()

# Builds a plugin that ships with opyard, which a manifest can name without a path.
function(opyard_add_bundled_plugin name)
  opyard_add_plugin(opyard_${name} ${ARGN})
  set_target_properties(opyard_${name} PROPERTIES
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${OPYARD_PRIVATE_DIR}/plugins)
  target_compile_definitions(opyard_${name} PRIVATE OPYARD_VERSION="${PROJECT_VERSION}")
  add_dependencies(bundled_plugins opyard_${name})
  install(TARGETS opyard_${name} LIBRARY DESTINATION ${OPYARD_PRIVATE_DIR}/plugins)
endfunction()
add_custom_target(bundled_plugins)
