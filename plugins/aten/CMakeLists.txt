opyard_add_bundled_plugin(aten
  checks.cpp definer.cpp formulas.cpp ops.cpp plugin.cpp variants.cpp)
target_link_libraries(opyard_aten PRIVATE opyard_plugin_common)
# One unit compiles in two thirds of the time of ten, but each change then costs all of that.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Daily")
  set_target_properties(opyard_aten PROPERTIES OPYARD_UNITE_FOLDERS ON)
endif()

function(opyard_add_aten_family folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  target_sources(opyard_aten PRIVATE ${ARGN})
endfunction()

opyard_add_aten_family(pointwise activations.cpp arithmetic.cpp bitwise.cpp comparisons.cpp
  gradients.cpp maths.cpp primitives.cpp)
opyard_add_aten_family(reduction gradients.cpp reductions.cpp scans.cpp searching.cpp sorting.cpp
  variance.cpp)
opyard_add_aten_family(linalg einsum.cpp equation.cpp gradients.cpp matmul.cpp norms.cpp
  products.cpp solvers.cpp)
opyard_add_aten_family(shape diagonals.cpp gradients.cpp joins.cpp metadata.cpp padding.cpp
  repeats.cpp reshapes.cpp splits.cpp strided_gradient.cpp transposes.cpp views.cpp)
opyard_add_aten_family(indexing gathers.cpp gradients.cpp masks.cpp scatters.cpp view_scatters.cpp)
opyard_add_aten_family(factory copies.cpp factories.cpp gradients.cpp ranges.cpp staging.cpp)
opyard_add_aten_family(random distributions.cpp dropout.cpp factories.cpp)
opyard_add_aten_family(nn attention.cpp convolution.cpp gradients.cpp normalization.cpp
  normalization_backward.cpp pooling.cpp recurrent.cpp resampling.cpp shuffles.cpp softmax.cpp)
opyard_add_aten_family(loss classification.cpp elementwise.cpp)
opyard_add_aten_family(decompositions activations.cpp arithmetic.cpp gathers.cpp layers.cpp logic.cpp
  needs.cpp pointwise.cpp products.cpp rearrangements.cpp reductions.cpp results.cpp term.cpp
  widening.cpp windows.cpp)
