opyard_add_bundled_plugin(aten
  arithmetic.cpp copies.cpp devices.cpp definitions.cpp factories.cpp matrix.cpp
  pieces.cpp plugin.cpp reshapes.cpp views.cpp)
target_sources(opyard_aten PRIVATE image_definitions.cpp images.cpp)
target_sources(opyard_aten PRIVATE
  gradients/copies.cpp gradients/formulas.cpp gradients/gradients.cpp gradients/matrix.cpp
  gradients/pointwise.cpp gradients/reductions.cpp gradients/strided.cpp gradients/views.cpp)
target_sources(opyard_aten PRIVATE
  along/along.cpp along/attention.cpp along/contractions.cpp along/definitions.cpp
  along/equation.cpp along/norm_gradients.cpp
  along/normalization.cpp along/reductions.cpp along/statistics.cpp)
target_sources(opyard_aten PRIVATE movement/definitions.cpp
  movement/indexing.cpp movement/metadata.cpp movement/movement.cpp
  movement/overwrites.cpp movement/padding.cpp movement/random.cpp movement/rearrangements.cpp
  movement/shapes.cpp movement/splits.cpp)
target_sources(opyard_aten PRIVATE gradients/indexing.cpp)
target_link_libraries(opyard_aten PRIVATE opyard_plugin_common)
target_sources(opyard_aten PRIVATE pointwise/aliases.cpp pointwise/composites.cpp
  pointwise/definitions.cpp variants/factories.cpp variants/offers.cpp variants/table.cpp
  variants/variants.cpp)
target_sources(opyard_aten PRIVATE gradients/functions.cpp)
target_sources(opyard_aten PRIVATE
  derived/algebra.cpp derived/arrangements.cpp derived/derived.cpp derived/functions.cpp
  derived/noise.cpp derived/recurrent.cpp derived/searches.cpp derived/selections.cpp)
target_sources(opyard_aten PRIVATE
  derived/assemblies.cpp derived/class_losses.cpp derived/draws.cpp derived/losses.cpp
  derived/placements.cpp derived/products.cpp derived/signals.cpp derived/statistics.cpp)
