# Copies the code block of a page that starts with `// <name>` or `# <name>` to a file of that name.
function(opyard_extract_example page name)
  set(path ${PROJECT_SOURCE_DIR}/docs/${page})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  if(NOT text MATCHES "\n((//|#) ${name}\n[^`]*)```")
    message(FATAL_ERROR "docs/${page} has no example ${name}")
  endif()
  file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${name} CONTENT "${CMAKE_MATCH_1}")
endfunction()

# Builds such a block as a program, and runs it with any further arguments. All that it prints must
# match `output`.
function(opyard_run_example test page name output)
  opyard_extract_example(${page} ${name})
  string(REPLACE . _ target docs_${name})
  add_executable(${target} ${CMAKE_CURRENT_BINARY_DIR}/${name})
  target_link_libraries(${target} PRIVATE opyard)
  add_dependencies(${target} bundled_plugins)
  add_test(NAME Docs.${test} COMMAND ${target} ${ARGN})
  set_tests_properties(Docs.${test} PROPERTIES
    LABELS docs ENVIRONMENT OPYARD_MANIFEST= PASS_REGULAR_EXPRESSION "^${output}$")
endfunction()

opyard_extract_example(plugin_abi.md twice.cpp)
opyard_add_plugin(docs_twice ${CMAKE_CURRENT_BINARY_DIR}/twice.cpp)
opyard_extract_example(codegen.md acme.cpp)
opyard_extract_example(codegen.md acme.yaml)
opyard_add_plugin(docs_acme ${CMAKE_CURRENT_BINARY_DIR}/acme.cpp)
opyard_generate(docs_acme LISTS ${CMAKE_CURRENT_BINARY_DIR}/acme.yaml)
opyard_add_test(docs_test LABEL docs
  SOURCES plugin_test.cpp LIBRARIES opyard NEEDS docs_acme docs_twice bundled_plugins)
target_compile_definitions(docs_test PRIVATE
  ACME_PLUGIN="$<TARGET_FILE:docs_acme>" TWICE_PLUGIN="$<TARGET_FILE:docs_twice>")

opyard_run_example(Embedding_c embedder_guide.md embed.c "4[.]5\n")
opyard_run_example(Embedding_cpp embedder_guide.md embed.cpp "4[.]5\n4[.]5\n")
opyard_run_example(Embedding_upgrade embedder_guide.md upgrade.cpp "still 2\n")
opyard_run_example(AbstractImpls_c abstract_impls.md shapes.c "u0\n")
opyard_run_example(AbstractImpls_cpp abstract_impls.md shapes.cpp
  ".u0 [+] u1, width.\nat most 200 rows\n")
opyard_run_example(CustomOps custom_ops.md cube.cpp "12\n")
opyard_run_example(Autograd autograd.md descend.cpp "12\n")
opyard_run_example(Programs embedder_guide.md run.cpp ".5, 3.\n"
  ${PROJECT_SOURCE_DIR}/tests/programs/files/layers.pt2)
