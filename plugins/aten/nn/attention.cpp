// scaled_dot_product_attention for any device, with all of the scores in memory at once.
#include "common/nn/attention.hpp"

#include <cmath>
#include <limits>

#include "aten/decompositions/needs.hpp"
#include "aten/decompositions/triangle.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

// Each head is repeated for the queries that share it.
Tensor ungrouped(const Ops& ops, const Tensor& tensor, SymInt heads) {
  if (known_equal(tensor.sym_size(-3), heads) || known_equal(tensor.sym_size(-3), 1)) return tensor;
  SymDims sizes(tensor.sym_sizes());
  SymDims repeated = sizes;
  repeated.insert(sizes.size() - 2, heads / tensor.sym_size(-3));
  sizes[sizes.size() - 3] = heads;
  return ops.reshape(ops.expand(ops.unsqueeze(tensor, -3), repeated), sizes);
}

// Whether a query may see a key.
Tensor causal_mask(const Ops& ops, const Tensor& scores) {
  if (scores.is_symbolic()) return scores.new_empty(scores.sym_sizes().last(2), DType::Bool);
  const auto places = [&](int64_t dim) {
    return ops.arange(0, scores.size(dim), 1, DType::Int64, nullopt, scores.device());
  };
  return ops.le(places(-1), ops.unsqueeze(places(-2), 1));
}

Tensor masked(const Ops& ops, const Tensor& scores, const Tensor& mask) {
  if (mask.dtype() != DType::Bool) return ops.add(scores, mask);
  const auto constant = [&](double value) {
    return ops.scalar_tensor(value, scores.dtype(), nullopt, scores.device());
  };
  return ops.add(scores,
                 ops.where(mask, constant(0), constant(-std::numeric_limits<double>::infinity())));
}

// Through views and a copy, which pass a gradient on.
Tensor laid_out(const Ops& ops, const Tensor& tensor, const SymDims& strides) {
  if (strides.empty()) return tensor;
  const common::Order order = common::suggested_order(tensor.sym_sizes(), {&strides, 1});
  DimList there(order.size(), 0);
  DimList back(order.size(), 0);
  for (size_t place = 0; place < order.size(); ++place) {
    const size_t dim = order[order.size() - 1 - place];
    there[place] = static_cast<int64_t>(dim);
    back[dim] = static_cast<int64_t>(place);
  }
  return ops.permute(ops.contiguous(ops.permute(tensor, there)), back);
}

// As in the fused kernels, not even a NaN in a later key counts.
Tensor causal_by_mask(const Ops& ops, const Tensor& scores) {
  return ops.where(causal_mask(ops, scores), scores, ops.number(-INFINITY));
}

// For a device without int64 or bool tensors.
Tensor causal_by_fills(const Ops& ops, const Tensor& scores) {
  decomposed::fill_above(ops, scores, 0, -INFINITY);
  return scores;
}

using Causal = Tensor (*)(const Ops& ops, const Tensor& scores);

template <Causal kCausal>
Tensor attention(const Ops& ops, const Tensor& query, const Tensor& key, const Tensor& value,
                 const OptionalTensor& mask, double dropout_p, bool is_causal,
                 optional<double> scale, bool enable_gqa) {
  const rules::Attention plan =
      rules::attention(query, key, value, mask, dropout_p, is_causal, scale, enable_gqa);
  const auto ready = [&](const Tensor& tensor) {
    return ops.widened(enable_gqa ? ungrouped(ops, tensor, query.sym_size(-3)) : tensor);
  };
  Tensor scores = ops.matmul(ops.mul(ops.widened(query), ops.number(plan.scale)),
                             ops.transpose(ready(key), -2, -1));
  if (mask) scores = masked(ops, scores, *mask);
  if (is_causal) scores = kCausal(ops, scores);
  Tensor weights = ops.safe_softmax(scores, -1);
  if (dropout_p > 0) weights = ops.dropout(weights, dropout_p, true);
  return laid_out(ops, ops.as(ops.matmul(weights, ready(value)), query.dtype()),
                  plan.result.strides);
}

// Dropout and a bool mask need more of a device, and are left to the composite.
template <Causal kCausal>
OrDecline<Tensor> plain_attention(const Ops& ops, const Tensor& query, const Tensor& key,
                                  const Tensor& value, const OptionalTensor& mask, double dropout_p,
                                  bool is_causal, optional<double> scale, bool enable_gqa) {
  if (dropout_p != 0 || (mask && mask->dtype() == DType::Bool)) return decline;
  const bool widens_mask = mask && mask->dtype() == query.dtype();
  return attention<kCausal>(ops, query, key, value, widens_mask ? ops.widened(*mask) : mask, 0,
                            is_causal, scale, enable_gqa);
}

void decompose_attention(const Definer& define) {
  using namespace decomposed;
  const char* name = "scaled_dot_product_attention";
  const Needs needs = Needs(kFloats).own({kCopy}).wide({kMul, kAdd, "mm", "bmm", "_safe_softmax"});
  define.decomposition(name, plain_attention<causal_by_fills>, Needs(needs).wide({kFill}));
  define.decomposition(name, plain_attention<causal_by_mask>,
                       Needs(needs).wide({kWhere}).in(DType::Int64, {kArange, kLe}));
}

}  // namespace

void define_attention(const Definer& define) {
  define.implicit(
      "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, "
      "Tensor? attn_mask=None, float dropout_p=0., bool is_causal=False, *, float? scale=None, "
      "bool enable_gqa=False)",
      attention<causal_by_mask>, kSeeded);
  decompose_attention(define);
}

}  // namespace opyard::aten
