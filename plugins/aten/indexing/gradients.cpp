// The gradients of gathers: each part is added up at the index that its element came from.
#include "aten/formulas.hpp"

namespace opyard::aten {
namespace {

Tensor of_embedding(const Step& step) {
  return step.ops.embedding_backward(step.grad, step.input("indices"), step.shape().sizes[0],
                                     step.saved("padding_idx"), step.saved("scale_grad_by_freq"));
}

template <Operator Ops::* kAdd>
Tensor added_at_index(const Step& step) {
  return (step.ops.*kAdd)(zeros_of(step, step.shape()), step.saved("dim"), step.input("index"),
                          step.grad);
}

Tensor of_index(const Step& step) {
  return step.ops.index_put(zeros_of(step, step.shape()), step.saved("indices"), step.grad, true);
}

}  // namespace

void add_indexing_gradients(const Formulas& formulas) {
  formulas.add("embedding", {{"weight", {kShape, "indices"}, of_embedding}, {"indices", {}, zero}});
  formulas.add("index_select",
               {{"self", {kShape, "index"}, added_at_index<&Ops::index_add>}, {"index", {}, zero}});
  formulas.add("gather", {{"self", {kShape, "index"}, added_at_index<&Ops::scatter_add>},
                          {"index", {}, zero}});
  formulas.add("index.Tensor", {{"self", {kShape, "indices"}, of_index}, {"indices", {}, zero}});
}

}  // namespace opyard::aten
