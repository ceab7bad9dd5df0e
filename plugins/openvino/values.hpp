// Small questions about a graph's values.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <opyard/delegate.hpp>
#include <span>

namespace opyard::openvino {

// OpenVINO's CPU device keeps int64 in 32 bits, and computes with some integers as floats.
inline constexpr int64_t kExactIntegers = int64_t{1} << 24;

inline Tensor tensor_in(const oy_value& value) { return Tensor::share(value.as_tensor); }
inline Tensor tensor_of(const oy_variable& variable) { return tensor_in(variable.value); }

inline bool is_integer(DType dtype) { return !is_floating(dtype) && dtype != DType::Bool; }

template <class Visit>
void for_each_tensor(std::span<const oy_value> values, const Visit& visit) {
  for (const oy_value& value : values) {
    if (value.tag == OY_TAG_TENSOR) visit(value);
    if (value.tag == OY_TAG_LIST) for_each_tensor({value.as_list, value.count}, visit);
  }
}

// The number that a Scalar is, or that a tensor stands for.
inline std::optional<Scalar> number_in(const oy_value* value) {
  if (value == nullptr) return std::nullopt;
  if (value->tag == OY_TAG_BOOL || value->tag == OY_TAG_INT || value->tag == OY_TAG_FLOAT) {
    return Scalar(*value);
  }
  if (value->tag != OY_TAG_TENSOR) return std::nullopt;
  const Tensor tensor = tensor_in(*value);
  if (!tensor.is_wrapped_number() || tensor.is_fake()) return std::nullopt;
  if (tensor.dtype() == DType::Float64) return Scalar(tensor.values<double>()[0]);
  if (tensor.dtype() == DType::Int64) return Scalar(tensor.values<int64_t>()[0]);
  return Scalar(tensor.values<bool>()[0]);
}

inline bool is_given(const oy_value* value) {
  return value != nullptr && value->tag != OY_TAG_NONE;
}

inline bool is_default(const oy_parameter& parameter, const oy_value& value) {
  const std::optional<Scalar> usual = number_in(parameter.default_value);
  const std::optional<Scalar> given = number_in(&value);
  return usual && given && usual->to<double>() == given->to<double>();
}

// "add" for "aten::add.Tensor".
inline std::string_view base_of(const Node& node) {
  const std::string_view name = node.op().substr(node.op().find("::") + 2);
  return name.substr(0, name.find('.'));
}

// The tensors among its arguments but those that lend only their shape or dtype.
template <class Visit>
void for_each_read(const Node& node, const Visit& visit) {
  const std::string_view base = base_of(node);
  if (base.ends_with("_like") || base.starts_with("new_")) return;
  const std::span<const oy_value> all = node.arguments();
  for_each_tensor(base == "copy"          ? all.subspan(1)
                  : base.ends_with("_as") ? all.first(1)
                                          : all,
                  visit);
}

// The node that makes that argument, if it calls that operator. Null for null too.
inline const oy_node* maker_of(const Graph& graph, const oy_node* node, size_t place,
                               std::string_view base) {
  const oy_variable* variable =
      node != nullptr ? graph.variable_of(node->arguments[place]) : nullptr;
  if (variable == nullptr || variable->producer == nullptr) return nullptr;
  return base_of(variable->producer) == base ? variable->producer : nullptr;
}

inline bool is_true(const Node& node, std::string_view argument) {
  return number_in(node.find(argument)).value_or(0).to<double>() != 0;
}

inline bool is_literal(const oy_value* value, double number) {
  return number_in(value).value_or(NAN).to<double>() == number;
}

// Of its arguments: inf or -inf, and otherwise 0.
inline double infinite_literal_in(const Node& node) {
  for (const oy_value& argument : node.arguments()) {
    const std::optional<Scalar> number = number_in(&argument);
    if (number && std::isinf(number->to<double>())) return number->to<double>();
  }
  return 0;
}

inline bool multiplies_matrices(const Node& node) {
  const std::string_view base = base_of(node);
  return base == "linear" || base == "matmul" || base.ends_with("mm");
}

inline bool sums_products(const Node& node) {
  const std::string_view base = base_of(node);
  return multiplies_matrices(node) || base.starts_with("conv") || base.ends_with("attention") ||
         (base.ends_with("_norm") && base != "batch_norm");
}

// OpenVINO gets -inf right for these.
inline bool takes_masks(const Node& node) {
  return base_of(node).ends_with("softmax") || base_of(node) == "exp";
}

inline bool is_padded(const Node& pool) {
  const oy_value& padding = *pool.find("padding");
  return std::ranges::any_of(std::span(padding.as_ints, padding.count), std::identity());
}

inline Tensor result_of(const Node& node) {
  const oy_value& first = node.results()[0];
  return tensor_in(first.tag == OY_TAG_LIST ? first.as_list[0] : first);
}

}  // namespace opyard::openvino
