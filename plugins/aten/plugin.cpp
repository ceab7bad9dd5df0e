#include <memory>

#include "aten/definer.hpp"
#include "aten/formulas.hpp"

namespace opyard::aten {

// Each source in the folders of the families ends in one function of either type.
using Operators = void(const Definer& define);
using Gradients = void(const Formulas& formulas);

Operators define_activations, define_arithmetic, define_bitwise, define_comparisons, define_maths,
    define_pointwise_primitives;
Operators define_reductions, define_scans, define_searching, define_sorting, define_variance;
Operators define_einsum, define_matmul, define_norms, define_products, define_solvers;
Operators define_diagonals, define_joins, define_metadata, define_padding, define_repeats,
    define_reshapes, define_splits, define_transposes, define_views;
Operators define_gathers, define_masks, define_scatters, define_view_scatters;
Operators define_copies, define_factories, define_ranges, define_staging;
Operators define_distributions, define_dropout, define_random_factories;
Operators define_attention, define_convolution, define_normalization, define_normalization_backward,
    define_pooling, define_recurrent, define_resampling, define_shuffles, define_softmax;
Operators define_classification_losses, define_elementwise_losses;
Gradients add_pointwise_gradients, add_reduction_gradients, add_linalg_gradients,
    add_shape_gradients, add_strided_gradient, add_indexing_gradients, add_factory_gradients,
    add_nn_gradients;

namespace decomposed {
Operators decompose_pointwise, decompose_reductions, decompose_products, decompose_rearrangements,
    decompose_gathers, decompose_layers, decompose_windows, decompose_by_widening;
}

namespace {

void register_families(const Library& library) {
  const auto ops = std::make_shared<const Ops>(library.runtime());
  const Definer define(library, ops);
  const auto family = [&](std::initializer_list<Operators*> sources) {
    for (Operators* source : sources) source(define);
  };
  family({define_activations, define_arithmetic, define_bitwise, define_comparisons, define_maths,
          define_pointwise_primitives});
  family({define_reductions, define_scans, define_searching, define_sorting, define_variance});
  family({define_einsum, define_matmul, define_norms, define_products, define_solvers});
  family({define_diagonals, define_joins, define_metadata, define_padding, define_repeats,
          define_reshapes, define_splits, define_transposes, define_views});
  family({define_gathers, define_masks, define_scatters, define_view_scatters});
  family({define_copies, define_factories, define_ranges, define_staging});
  family({define_distributions, define_dropout, define_random_factories});
  family({define_attention, define_convolution, define_normalization, define_normalization_backward,
          define_pooling, define_recurrent, define_resampling, define_shuffles, define_softmax});
  family({define_classification_losses, define_elementwise_losses});
  using namespace decomposed;
  family({decompose_pointwise, decompose_reductions, decompose_products, decompose_rearrangements,
          decompose_gathers, decompose_layers, decompose_windows, decompose_by_widening});

  const Formulas formulas(library, ops);
  for (Gradients* source :
       {add_pointwise_gradients, add_reduction_gradients, add_linalg_gradients, add_shape_gradients,
        add_strided_gradient, add_indexing_gradients, add_factory_gradients, add_nn_gradients}) {
    source(formulas);
  }
}

}  // namespace
}  // namespace opyard::aten

OPYARD_PLUGIN(root, "aten", OPYARD_VERSION) {
  opyard::aten::register_families(root.open(opyard::LibraryKind::Def, "aten"));
}
