#include "aten/variants.hpp"

#include <opyard/autograd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "common/factory/copy.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

using Arguments = std::span<const oy_value>;

constexpr size_t kMaxResults = 4;

template <class Test>
bool any_tensor(const oy_value& value, const Test& test) {
  if (value.tag == OY_TAG_TENSOR) return test(*value.as_tensor);
  return value.tag == OY_TAG_LIST &&
         std::any_of(value.as_list, value.as_list + value.count, [&](const oy_value& item) {
           return item.tag == OY_TAG_TENSOR && test(*item.as_tensor);
         });
}

bool needs_gradient(const Call& call) {
  const auto requires_grad = [](const oy_value& argument) {
    return any_tensor(argument, [](const oy_tensor& tensor) {
      return (tensor.flags & OY_TENSOR_REQUIRES_GRAD) != 0;
    });
  };
  if (std::ranges::none_of(call.arguments(), requires_grad)) return false;
  oy_grad_mode mode = OY_GRAD_ENABLED;
  check(call.host()->autograd->grad_mode(call.runtime().get(), nullptr, &mode));
  return mode == OY_GRAD_ENABLED;
}

// As in PyTorch, only of tensors without gaps. Any other overlap is made harmless by a temporary.
bool overlap_in_part(const Tensor& a, const Tensor& b) {
  if (a.is_symbolic() || b.is_symbolic() || a.numel() == 0 || b.numel() == 0) return false;
  if (!common::is_dense(a) || !common::is_dense(b)) return false;
  const auto bytes_of = [](const Tensor& tensor) {
    const auto size = static_cast<int64_t>(element_size(tensor.dtype()));
    return std::pair(tensor.storage_offset() * size,
                     (tensor.storage_offset() + tensor.numel()) * size);
  };
  const auto in_a = bytes_of(a);
  const auto in_b = bytes_of(b);
  if (in_a == in_b) return !common::same(a.strides(), b.strides());
  return in_a.first < in_b.second && in_b.first < in_a.second;
}

void check_destination(const Call& call, const oy_schema& schema, size_t place) {
  const Tensor destination = Tensor::share(call.arguments()[place].as_tensor);
  const char* name = schema.arguments[place]->name;
  if (!destination.is_contiguous()) {
    rules::check_writable_elements<SymTensor>(name, destination);
  }
  for (size_t other = 0; other < call.arguments().size(); ++other) {
    const bool overlaps = any_tensor(call.arguments()[other], [&](oy_tensor& tensor) {
      return &tensor != destination.get() && tensor.storage == destination.get()->storage &&
             overlap_in_part(destination, Tensor::share(&tensor));
    });
    if (!overlaps) continue;
    fail(OY_INVALID_ARGUMENT, "'{}' is written to, but overlaps '{}' in memory: clone '{}' first",
         name, schema.arguments[other]->name, schema.arguments[other]->name);
  }
}

std::vector<oy_value> with_options_of(const Tensor& destination, Arguments inputs) {
  std::vector<oy_value> arguments(inputs.begin(), inputs.end());
  arguments.insert(arguments.end(), {oy_value_dtype(to_c(destination.dtype())), oy_value_none(),
                                     oy_value_device(to_c(destination.device())), oy_value_none()});
  return arguments;
}

class VariantKernel {
 public:
  explicit VariantKernel(Variant variant) : variant_(std::move(variant)) {}

  oy_error* operator()(const Call& call, oy_value* results) const {
    const oy_schema& schema = call.schema();
    const size_t count = schema.result_count;
    const size_t first = variant_.is_in_place ? 0 : schema.argument_count - count;
    const Arguments inputs =
        call.arguments().first(variant_.is_in_place ? schema.argument_count : first);
    const Arguments written = call.arguments().subspan(first, count);
    for (size_t i = 0; i < count; ++i) check_destination(call, schema, first + i);

    std::array<oy_value, kMaxResults> values{};
    if (oy_error* error = compute(call, inputs, written, values.data())) return error;
    std::array<Tensor, kMaxResults> made;
    for (size_t i = 0; i < count; ++i) made.at(i) = Tensor::adopt(values.at(i).as_tensor);

    for (size_t i = 0; i < count; ++i) {
      Tensor destination = Tensor::share(written[i].as_tensor);
      if (made[i].get() != destination.get()) {
        deliver(made[i], destination, schema.arguments[first + i]->name, inputs);
      }
      results[i] = oy_value_tensor(destination.release());
    }
    return nullptr;
  }

 private:
  oy_error* compute(const Call& call, Arguments inputs, Arguments written, oy_value* values) const {
    const auto call_with = [&](Arguments arguments) {
      return call.host()->call(variant_.functional.get(), arguments.data(), arguments.size(),
                               values, written.size());
    };
    const Tensor destination = Tensor::share(written[0].as_tensor);
    if (!needs_gradient(call)) {
      if (variant_.is_factory) return call_with(with_options_of(destination, inputs));
      if (written.size() > 1) return call_with(inputs);
      return call.host()->call_into(variant_.functional.get(), inputs.data(), inputs.size(),
                                    destination.get(), values);
    }
    if (!variant_.is_in_place) {
      fail(OY_GRADIENT_FAILED,
           "an out= variant passes no gradient, but an argument requires grad: call {} instead, "
           "or use no-grad mode",
           variant_.functional.name());
    }
    // The backward may need the values that are about to be replaced.
    const Tensor before = variant_.ops->clone(destination);
    std::vector<oy_value> arguments(inputs.begin(), inputs.end());
    for (oy_value& argument : arguments) {
      if (argument.tag == OY_TAG_TENSOR && argument.as_tensor == destination.get()) {
        argument.as_tensor = before.get();
      }
    }
    return call_with(arguments);
  }

  void deliver(const Tensor& result, const Tensor& destination, const char* name,
               Arguments inputs) const {
    check_dtype(result.dtype(), destination.dtype(), name);
    const bool is_host_scalar = result.dim() == 0 && result.device() == Device::cpu();
    if (result.device() != destination.device() && !is_host_scalar) {
      fail(OY_INVALID_ARGUMENT, "the result is on {}, but '{}' is on {}: move it with aten::to",
           to_string(result.host(), result.device()), name,
           to_string(result.host(), destination.device()));
    }
    const auto is_destination = [&](const oy_value& input) {
      return input.tag == OY_TAG_TENSOR && input.as_tensor == destination.get();
    };
    if (std::ranges::any_of(inputs, is_destination)) {
      if (!common::same(result.sym_sizes(), destination.sym_sizes())) {
        fail(OY_INVALID_ARGUMENT,
             "the result has shape {}, but '{}' has {}, and as an input cannot be resized: call {} "
             "instead",
             result.sym_sizes(), name, destination.sym_sizes(), variant_.functional.name());
      }
    } else if (!common::known_same(result.sym_sizes(), destination.sym_sizes())) {
      destination.resize(result.sym_sizes(), common::preserved_strides<SymTensor>(result));
    }
    variant_.ops->copy(destination, result);
  }

  void check_dtype(DType result, DType destination, const char* name) const {
    if (result == destination) return;
    if (!variant_.casts) {
      fail(OY_TYPE_MISMATCH, "the result is {}, so '{}' must be too, but is {}", result, name,
           destination);
    }
    if (common::kind_of(result) > common::kind_of(destination)) {
      fail(OY_TYPE_MISMATCH,
           "the result is {}, which '{}' cannot hold as {}: convert it first, or call {} instead",
           result, name, destination, variant_.functional.name());
    }
  }

  Variant variant_;
};

}  // namespace

void implement_variant(const Library& library, const std::string& name, const char* key,
                       const Variant& variant, Source source) {
  library.impl(name, key, VariantKernel(variant), {.flags = OY_KERNEL_SYMBOLIC}, source);
}

}  // namespace opyard::aten
