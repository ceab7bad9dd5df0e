// The parts of the cpu plugin, and what its kernels share.
#pragma once

#include <opyard/plugin.hpp>

#include "common/output.hpp"
#include "common/registrar.hpp"
#include "cpu/destination.hpp"
#include "cpu/simd/loops.hpp"
#include "cpu/threads.hpp"

#ifdef OPYARD_CPU_IS_SELECTED
#include "cpu/selective_registrar.hpp"
#endif

namespace opyard::cpu {

// One for each runtime.
struct Context {
  Threads threads;
  Loops loops;
};

#ifdef OPYARD_CPU_IS_SELECTED
using Registrar = SelectiveRegistrar<Context>;
#else
using Registrar = common::Registrar<Context>;
#endif

// Every kernel that is made from a rule runs through here. Each kind of plan has a compute(),
// which is given a result with at least one element.
template <class Plan>
Tensor evaluate(const Context& context, const Call& call, const Plan& plan) {
  Tensor out = result_for(call, plan.output());
  if (out.numel() != 0) compute(context, plan, out);
  return out;
}

// Here compute() is given each result, with or without elements.
template <common::HasSeveralOutputs Plan>
auto evaluate(const Context& context, const Call& call, const Plan& plan) {
  auto results = common::allocate(call.host(), plan.outputs(), Device::cpu());
  std::apply([&](const auto&... each) { compute(context, plan, each...); }, results);
  return results;
}

// Broadcasts and converts. The two do not overlap.
void copy_elements(const Context& context, const Tensor& to, const Tensor& from);
void fill_elements(const Context& context, const Tensor& to, const Scalar& value);

// A contiguous copy, or `tensor` itself if it is contiguous and of that dtype.
Tensor contiguous_as(const Context& context, const Tensor& tensor, DType dtype);

// Calls `write(result)` with a contiguous tensor of that dtype, whose values end up in `out`.
template <class Write>
void write_as(const Context& context, const Tensor& out, DType dtype, const Write& write) {
  if (out.dtype() == dtype && out.is_contiguous()) return write(out);
  const Tensor result = out.new_empty(out.sizes(), dtype);
  write(result);
  copy_elements(context, out, result);
}

Tensor nonzero(const Context& context, const Tensor& self);

void register_attention(const Registrar& kernels);
void register_bags(const Registrar& kernels);
void register_columns(const Registrar& kernels);
void register_convolution(const Registrar& kernels);
void register_copies(const Registrar& kernels);
void register_distances(const Registrar& kernels);
void register_indexing(const Registrar& kernels);
void register_lines(const Registrar& kernels);
void register_matrix(const Registrar& kernels);
void register_nonzero(const Registrar& kernels);
void register_normalization(const Registrar& kernels);
void register_pointwise(const Registrar& kernels);
void register_pooling(const Registrar& kernels);
void register_random(const Registrar& kernels);
void register_range(const Registrar& kernels);
void register_rearrangements(const Registrar& kernels);
void register_reductions(const Registrar& kernels);
void register_resampling(const Registrar& kernels);
void register_softmax(const Registrar& kernels);
void register_fused(const Library& root, const std::shared_ptr<const Context>& context);

}  // namespace opyard::cpu
