// Operators that apply one function to each element of their broadcast inputs.
#pragma once

#include <array>
#include <utility>

#include "common/output.hpp"
#include "common/pointwise/functions.hpp"
#include "common/strides.hpp"

namespace opyard::common::rules {

using element::kMaxInputs;

template <class Size>
struct Geometry {
  std::span<const Size> shape;
  Dims<Size> steps;

  std::span<const Size> sizes() const { return shape; }
  std::span<const Size> strides() const { return steps; }
};

// The result keeps the layout that its inputs agree on, or else the order that they suggest.
template <class Size>
Dims<Size> pointwise_strides(Span<Size> sizes, Span<Geometry<Size>> inputs) {
  const auto all = [&](auto test) { return std::all_of(inputs.begin(), inputs.end(), test); };
  if (all([&](const auto& input) { return known_same(input.sizes(), sizes); })) {
    for (const MemoryFormat format : {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast}) {
      if (all([&](const auto& input) { return has_format(input, format); })) {
        return format_strides(sizes, format);
      }
    }
    const bool alike =
        all([&](const auto& input) { return known_same(input.strides(), inputs[0].steps); });
    if (alike && is_dense(inputs[0])) return inputs[0].steps;
  }
  std::array<Dims<Size>, kMaxInputs> strides;
  for (size_t i = 0; i < inputs.size(); ++i) {
    strides[i] = broadcast_strides(inputs[i].sizes(), inputs[i].strides(), sizes);
  }
  const Order order = suggested_order(sizes, {strides.data(), inputs.size()});
  const bool is_row_major = std::is_sorted(order.begin(), order.end(), std::greater<>());
  return dense_strides(sizes, order, is_row_major ? EmptyDims::CountAsOne : EmptyDims::CountAsZero);
}

// What one of element::Functions declares, as values.
struct FunctionFacts {
  size_t place;  // in that list
  Kinds kinds;
  bool is_basic;
  bool promotes_to_float;
  bool divides;
  bool gives_bool;
};

template <class Function>
inline constexpr FunctionFacts kFacts = {element::kPlaceOf<Function>, Function::kKinds,
                                         element::kIsBasic<Function>, Function::kPromotesToFloat,
                                         Function::kDivides,          Function::kGivesBool};

// Its rules read no sizes, and so serve symbolic tensors as they are.
struct Pointwise {
  const FunctionFacts* function;
  DType dtype;  // that the inputs are promoted to
  size_t input_count;
  std::array<const Tensor*, kMaxInputs> input_slots;
  std::array<Scalar, element::kMaxParameters> parameters{0, 0, 0};
  const Tensor* mask = nullptr;  // an input that takes no part in promotion
  // Some of PyTorch's operators choose their result's strides without a look at all inputs.
  enum class Layout : uint8_t { Suggested, Contiguous, LikeFirst };
  Layout layout = Layout::Suggested;

  std::span<const Tensor* const> inputs() const { return {input_slots.data(), input_count}; }
  DType result_dtype() const { return function->gives_bool ? DType::Bool : dtype; }

  // The dtype that an input is rounded to before the function sees it. An integer tensor that is
  // promoted to float16 has only that much precision.
  DType rounding_of(const Tensor& input) const {
    return function->is_basic && input.dim() == 0 ? arithmetic_dtype(dtype) : dtype;
  }

  template <class T = Tensor, class Size = SizeOf<T>>
  Output<Size> output() const {
    const T& first = *input_slots[0];
    Output<Size> output{result_dtype(), Dims<Size>(first.sizes()), {}};
    for (const Tensor* slot : inputs().subspan(1)) {
      const T& input = *slot;
      output.sizes = broadcast(output.sizes.span(), input.sizes());
    }
    if (layout == Layout::Contiguous || output.sizes.empty() ||
        (output.sizes.size() == 1 && known_less(1, output.sizes[0]))) {
      return output;
    }
    if (layout == Layout::LikeFirst && known_same(first.sizes(), output.sizes.span())) {
      output.strides = preserved_strides(first);
      return output;
    }
    std::array<Geometry<Size>, kMaxInputs> layouts;
    for (size_t i = 0; i < input_count; ++i) {
      // PyTorch copies an input that it has to convert, and goes by the layout of the copy.
      const T& input = *input_slots[i];
      const bool is_copied = input.dtype() != dtype && input_slots[i] != mask;
      layouts[i].shape = input.sizes();
      layouts[i].steps = is_copied ? preserved_strides(input) : Dims<Size>(input.strides());
    }
    output.strides = pointwise_strides<Size>(output.sizes, {layouts.data(), input_count});
    return output;
  }
};

// These promote the inputs to one dtype, and check that the function takes it.
Pointwise promoted(const FunctionFacts& function, const Tensor& a);
Pointwise promoted(const FunctionFacts& function, const Tensor& a, const Tensor& b);
Pointwise promoted(const FunctionFacts& function, const Tensor& a, const Tensor& b,
                   const Tensor& c);

// A number that the function computes with, in the precision of its arithmetic.
Scalar factor(const char* name, const Scalar& number, const Pointwise& plan);

template <class Function, class Inputs = std::make_index_sequence<Function::kInputs>,
          class Factors = std::make_index_sequence<Function::kParameters>>
struct PlainRule;

template <class T, size_t>
using Repeated = const T&;

template <class Function, size_t... kInput, size_t... kFactor>
struct PlainRule<Function, std::index_sequence<kInput...>, std::index_sequence<kFactor...>> {
  static Pointwise apply(Repeated<Tensor, kInput>... inputs, Repeated<Scalar, kFactor>... numbers) {
    Pointwise plan = promoted(kFacts<Function>, inputs...);
    ((plan.parameters[kFactor] = factor(Function::kFactors[kFactor], numbers, plan)), ...);
    return plan;
  }
};

// The rule of an element::Plain operator.
template <class Function>
inline constexpr auto plain = PlainRule<Function>::apply;

template <class Row>
inline constexpr auto kRuleOf = nullptr;
template <class Function>
inline constexpr auto kRuleOf<element::Plain<Function>> = plain<Function>;
template <auto kRule, class... Choices>
inline constexpr auto kRuleOf<element::Ruled<kRule, Choices...>> = kRule;

template <class Registrar, class... Rows, size_t... kRow>
void plan_rows(const Registrar& kernels, TypeList<Rows...> /*rows*/,
               std::index_sequence<kRow...> /*places*/) {
  (kernels.planned(element::kOperators.names[kRow].functional, kRuleOf<Rows>), ...);
}

template <class Registrar>
void plan_pointwise(const Registrar& kernels) {
  using Rows = decltype(element::kOperators)::RowTypes;
  plan_rows(kernels, Rows(), std::make_index_sequence<Rows::kSize>());
}

}  // namespace opyard::common::rules
