// Serves the 16-bit calls of an operator by its kernel for float32. pointwise.cpp does the same for
// the operators that may be given numbers.
#include <string_view>

#include "aten/decompositions/needs.hpp"
#include "common/dims.hpp"

namespace opyard::aten::decomposed {
namespace {

struct Widener {
  static constexpr size_t kMostResults = 3;

  oy_error* operator()(const Call& call, oy_value* results) const {
    std::vector<oy_value> arguments(call.arguments().begin(), call.arguments().end());
    for (oy_value& argument : arguments) {
      // A sum in another dtype has to convert its terms to that one.
      if (argument.tag != OY_TAG_DTYPE) continue;
      if (from_c(argument.as_dtype) != DType::Float32) return call.host()->declined;
    }
    // This gives the errors and the results of the call as it was made.
    if (oy_error* error = call.host()->prepare_results(call.get(), arguments.data(), results)) {
      return error;
    }
    Tensors widened;
    for (oy_value& argument : arguments) {
      if (argument.tag != OY_TAG_TENSOR) continue;
      argument.as_tensor = widened.emplace_back(ops->widened(value_as<Tensor>(argument))).get();
    }
    if (call.op().name() == "aten::_softmax") arguments.back() = oy_value_bool(0);  // half_to_float

    const size_t count = call.get()->result_count;
    std::array<oy_value, kMostResults> values{};
    check(call.host()->call(call.op().get(), arguments.data(), arguments.size(), values.data(),
                            count));
    std::array<Tensor, kMostResults> wide;
    for (size_t i = 0; i < count; ++i) wide.at(i) = Tensor::adopt(values.at(i).as_tensor);
    for (size_t i = 0; i < count; ++i) {
      const auto result = value_as<Tensor>(results[i]);
      if (is_floating(result.dtype())) {
        ops->copy(result, wide.at(i));
      } else {
        call.host()->value_release(&results[i]);
        results[i] = oy_value_tensor(wide.at(i).release());
      }
    }
    return nullptr;
  }

  std::shared_ptr<const Ops> ops;
};

}  // namespace

void decompose_by_widening(const Definer& define) {
  // The parameters of a normalisation may be in float32 already.
  const auto widen = [&](const char* name, std::initializer_list<size_t> parameters = {}) {
    Needs needs = Needs({DType::Float16, DType::BFloat16}).wide({name});
    for (const size_t place : parameters) {
      needs.argument(place, {DType::Float16, DType::BFloat16, DType::Float32});
    }
    define.library().impl(name, key::CompositeDecomposition, Widener{define.ops()}, needs);
  };
  for (const char* name : {"mm", "addmm", "bmm", "baddbmm", "convolution", kSum, "mean.dim", "amax",
                           "amin", "max.dim", "min.dim", "cumsum", "_softmax", "max_pool2d",
                           "max_pool2d_with_indices", "avg_pool2d", "_adaptive_avg_pool2d"}) {
    widen(name);
  }
  widen("native_layer_norm", {2, 3});
  widen("native_group_norm", {1, 2});
  widen("_native_batch_norm_legit_no_training", {1, 2, 3, 4});
}

}  // namespace opyard::aten::decomposed
