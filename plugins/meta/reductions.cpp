#include "common/reduction/reductions.hpp"

#include "common/linalg/distance.hpp"
#include "common/nn/normalization.hpp"
#include "common/reduction/lines.hpp"
#include "meta/meta.hpp"

namespace opyard::meta {

namespace rules = common::rules;

void register_reductions(const Registrar& kernels) {
  rules::plan_reductions<SymTensor>(kernels);
  rules::plan_lines(kernels);
  kernels.planned("_cdist_forward", rules::cdist);
  kernels.planned("_pdist_forward", rules::pdist);
  kernels.planned("native_layer_norm", rules::layer_norm);
  kernels.planned("native_group_norm", rules::group_norm);
  kernels.planned("_native_batch_norm_legit", rules::batch_norm);
  kernels.planned("_native_batch_norm_legit.no_stats", rules::batch_norm_no_stats);
  kernels.planned("_native_batch_norm_legit_no_training", rules::batch_norm_no_training);
  kernels.planned("_softmax", rules::softmax<SymTensor>);
  kernels.planned("_softmax_backward_data", rules::softmax_backward<SymTensor>);
}

}  // namespace opyard::meta
