#include "core/autograd/gradient_math.hpp"

#include <vector>

#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

constexpr std::nullopt_t kNone = std::nullopt;

bool has_shape(SymIntList sizes, SymIntList wanted, bool may_broadcast) {
  if (may_broadcast ? sizes.size() < wanted.size() : sizes.size() != wanted.size()) return false;
  sizes = sizes.last(wanted.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!(may_broadcast && known_equal(wanted[i], 1)) && sizes[i] != wanted[i]) return false;
  }
  return true;
}

}  // namespace

GradientMath::GradientMath(oy_runtime* runtime) : runtime_(&kHost, runtime), no_grad_(runtime_) {}

Operator GradientMath::aten(std::string_view name) {
  if (const auto known = operators_.find(name); known != operators_.end()) return known->second;
  try {
    return operators_.emplace(name, runtime_.op(fmt::format("aten::{}", name))).first->second;
  } catch (const Error& error) {
    fail(error.code(), "a backward pass computes with the aten operators, but {}", error.what());
  }
}

Tensor GradientMath::filled(const Shape& shape, int value) {
  const auto make = [&] {
    return aten("full")(shape.sizes, value, shape.dtype, kNone, shape.device);
  };
  if (!shape.fake_mode) return make();
  const FakeMode::Scope scope = shape.fake_mode->enter();
  return make();
}

Tensor GradientMath::add(const Tensor& a, const Tensor& b) { return aten("add.Tensor")(a, b); }

std::optional<std::string> GradientMath::misfit(const Tensor& gradient, const Shape& shape,
                                                bool may_broadcast) {
  if (!has_shape(gradient.sym_sizes(), shape.sizes, may_broadcast)) {
    return fmt::format("has shape {}, but must have {}", to_string(gradient.sym_sizes()),
                       to_string(shape.sizes));
  }
  if (!is_floating(gradient.dtype())) {
    return fmt::format("is {}, but must be floating-point", to_string(gradient.dtype()));
  }
  // A 0-dimensional cpu tensor mixes with any device, and so gets gradients from any.
  const bool may_move = shape.sizes.empty() && shape.device == Device::cpu();
  if (gradient.device() != shape.device && !may_move) {
    return fmt::format("is on {}, but must be on {}", to_string(&kHost, gradient.device()),
                       to_string(&kHost, shape.device));
  }
  return std::nullopt;
}

Tensor GradientMath::summed(const Tensor& gradient, const Shape& shape) {
  const size_t added = gradient.dim() - shape.sizes.size();
  std::vector<int64_t> dims;
  for (size_t dim = 0; dim < gradient.sym_sizes().size(); ++dim) {
    if (dim < added || !known_equal(gradient.sym_sizes()[dim], shape.sizes[dim - added])) {
      dims.push_back(static_cast<int64_t>(dim));
    }
  }
  if (dims.empty()) return gradient;
  const Tensor sum = aten("sum.dim_IntList")(gradient, dims, true);
  return added == 0 ? sum : aten("view")(sum, shape.sizes);
}

Tensor GradientMath::fitted(Tensor gradient, const Shape& shape) {
  gradient = summed(gradient, shape);
  if (gradient.dtype() == shape.dtype && gradient.device() == shape.device) return gradient;
  return aten("_to_copy")(gradient, shape.dtype, kNone, shape.device);
}

Tensor GradientMath::owned(Tensor gradient) {
  const TensorObject& object = TensorObject::from(gradient.get());
  const Storage& storage = object.shared_storage();
  const bool is_ours = object.references.load(std::memory_order_acquire) == 1 &&
                       storage.references.load(std::memory_order_acquire) == 1 &&
                       !storage.is_lent && object.history == nullptr;
  if (is_ours && gradient.get()->flags == OY_TENSOR_CONTIGUOUS) return gradient;
  return aten("clone")(gradient, MemoryFormat::Contiguous);
}

}  // namespace opyard::core
