// The operators of the cuda plugin, and what they share.
#pragma once

#include <opyard/plugin.hpp>

#include "common/convert.hpp"
#include "common/output.hpp"
#include "common/registrar.hpp"
#include "cuda/kernels/kernels.hpp"
#include "cuda/linalg/blas.hpp"
#include "cuda/nn/dnn.hpp"
#include "cuda/waiting.hpp"

namespace opyard::cuda {

// One for each runtime.
struct Context {
  Context(bool allow_tf32, bool uses_cudnn) : blas(allow_tf32), dnn(uses_cudnn, allow_tf32) {}

  Blas blas;
  Dnn dnn;
  std::shared_ptr<Waiter> waiter = std::make_shared<Waiter>();  // the driver has it too
};

using Registrar = common::Registrar<Context>;

// A plan that calls its main tensor otherwise has an overload of its own.
template <class Plan>
Device device_of(const Context& /*context*/, const Plan& plan) {
  if constexpr (requires { plan.self; }) {
    return plan.self->device();
  } else {
    return plan.input->device();
  }
}

template <class Plan, class... Results>
concept Computable =
    requires(const Context& context, const Queue& queue, const Plan& plan,
             const Results&... results) { compute(context, queue, plan, results...); };

template <class Plan, class Results>
inline constexpr bool kComputesEach = false;
template <class Plan, class... Results>
inline constexpr bool kComputesEach<Plan, std::tuple<Results...>> = Computable<Plan, Results...>;

// Every kernel that is made from a rule runs through here. compute() is given a result with at
// least one element. The operators of a plan that has no compute() are left to the CPU fallback.
template <Computable<Tensor> Plan>
Tensor evaluate(const Context& context, const Call& call, const Plan& plan) {
  const Device device = device_of(context, plan);
  Tensor out = common::allocate(call.host(), plan.output(), device, call.runtime().get());
  if (out.numel() != 0) compute(context, Queue(call, device.index), plan, out);
  return out;
}

// Here compute() is given each result, with or without elements.
template <common::HasSeveralOutputs Plan>
  requires kComputesEach<Plan, common::ResultsOf<Plan>>
auto evaluate(const Context& context, const Call& call, const Plan& plan) {
  const Device device = device_of(context, plan);
  auto results = common::allocate(call.host(), plan.outputs(), device, call.runtime().get());
  const Queue queue(call, device.index);
  std::apply([&](const auto&... each) { compute(context, queue, plan, each...); }, results);
  return results;
}

// Kernels get no tensors from there but 0-dimensional ones.
inline bool is_on_cpu(const Tensor& tensor) { return tensor.device().type == OY_DEVICE_CPU; }

inline kernels::Array array_of(const Tensor& tensor) { return {tensor.data(), tensor.dtype()}; }

inline Tensor view_of(const Tensor& tensor, Sizes sizes, Sizes strides = {}) {
  return tensor.as_strided(sizes, strides, tensor.storage_offset());
}

// Part of a tensor along its first dimension.
inline Tensor part_of(const Tensor& tensor, int64_t first, int64_t count) {
  common::Dims<int64_t> sizes(tensor.sizes());
  sizes[0] = count;
  return tensor.as_strided(sizes.span(), tensor.strides(),
                           tensor.storage_offset() + first * tensor.stride(0));
}

// The exact value of an element in the host's memory.
Scalar number_at(const void* element, DType dtype);

// Broadcasts and converts, on one device. The two do not overlap, and `to` is not empty.
void copy_elements(const Queue& queue, const Tensor& to, const Tensor& from);
void fill_elements(const Queue& queue, const Tensor& to, const Scalar& value);

// Scratch tensors like this one may go as soon as their work is enqueued: the host reuses memory
// in the order of the stream.
Tensor contiguous_copy(const Queue& queue, const Tensor& tensor, DType dtype);

// The same, or `tensor` itself if it is contiguous and of that dtype.
Tensor contiguous_as(const Queue& queue, const Tensor& tensor, DType dtype);

// An optional weight or bias, made contiguous. If it is not given, its array has no data.
struct Parameter {
  Parameter(const Queue& queue, const Tensor* given)
      : tensor(given != nullptr ? contiguous_as(queue, *given, given->dtype()) : Tensor()) {}

  kernels::Array array() const { return tensor.defined() ? array_of(tensor) : kernels::Array{}; }

  Tensor tensor;
};

// Calls `write(result)` with a contiguous tensor whose values end up in `out`.
template <class Write>
void write_contiguous(const Queue& queue, const Tensor& out, const Write& write) {
  if (out.is_contiguous()) return write(out);
  const Tensor result = empty_like(out);
  write(result);
  copy_elements(queue, out, result);
}

// out = factor * tensor, broadcast.
void scale_elements(const Context& context, const Queue& queue, const Tensor& out,
                    const Tensor& tensor, const Scalar& factor);

// out += tensor, broadcast.
void add_to_elements(const Context& context, const Queue& queue, const Tensor& out,
                     const Tensor& tensor);

void register_advanced_indexing(const Registrar& kernels);
void register_attention(const Registrar& kernels);
void register_convolution(const Registrar& kernels);
void register_copies(const Library& library, KernelOptions options);
void register_images(const Registrar& kernels);
void register_indexing(const Registrar& kernels);
void register_item(const Registrar& kernels);
void register_layer_fusions(const Library& library, const std::shared_ptr<const Context>& context);
void register_lines(const Registrar& kernels);
void register_matrix(const Registrar& kernels);
void register_activation_fusions(const Library& library,
                                 const std::shared_ptr<const Context>& context);
void register_norm_fusions(const Library& library, const std::shared_ptr<const Context>& context);
void register_normalization(const Registrar& kernels);
void register_pointwise(const Registrar& kernels);
void register_rearrangements(const Registrar& kernels);
void register_reductions(const Registrar& kernels);
void register_softmax(const Registrar& kernels);

}  // namespace opyard::cuda
