#include "rules.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>

#include "values.hpp"

namespace opyard::openvino {
namespace {

constexpr int64_t kMostDimensions = 8;
constexpr uint32_t kMostPieces = 1024;  // the frontend's time grows with their square
constexpr unsigned kNumbers = kFloats | kIntegers;
constexpr unsigned kAll = kNumbers | kBools;

// Gives why not, or null.
using Condition = const char* (*)(const Node& node);

struct Rule {
  unsigned traits;
  std::string_view ops;  // without "aten::"
  Condition condition = nullptr;
};

Tensor argument(const Node& node, size_t index = 0) { return tensor_in(node.arguments()[index]); }

const char* has_no_alpha(const Node& node) {
  const std::optional<Scalar> alpha = number_in(node.find("alpha"));
  const bool is_plain = node.find("alpha") == nullptr || (alpha && alpha->to<double>() == 1);
  return is_plain || is_floating(result_of(node).dtype()) ? nullptr : "it scales integers by alpha";
}

const char* divides_safely(const Node& node) {
  if (is_floating(result_of(node).dtype())) return "OpenVINO rounds such quotients otherwise";
  const std::optional<Scalar> divisor = number_in(&node.arguments()[1]);
  return divisor && divisor->to<double>() > 0 ? nullptr : "its divisor is no positive literal";
}

const char* takes_only_bools(const Node& node) {
  bool all = true;
  for_each_tensor(node.arguments(),
                  [&](const oy_value& each) { all &= tensor_in(each).dtype() == DType::Bool; });
  return all ? nullptr : "OpenVINO has it only for bool";
}

const char* is_not_training(const Node& node) {
  return is_true(node, "training") || is_true(node, "train") ? "it is in training" : nullptr;
}

const char* has_bounds(const Node& node) {
  return is_given(node.find("min")) || is_given(node.find("max")) ? nullptr : "it has no bound";
}

const char* has_one_index(const Node& node) {
  const oy_value& indices = *node.find("indices");
  const auto count =
      std::ranges::count(std::span(indices.as_list, indices.count), OY_TAG_TENSOR, &oy_value::tag);
  if (is_true(node, "accumulate")) return "it accumulates";
  if (number_in(node.find("values"))) return "it writes a number";
  return count == 1 ? nullptr : "it has indices for several dimensions";
}

bool varies(const Tensor& tensor) {
  return std::ranges::any_of(tensor.sym_sizes(), &SymInt::is_symbolic);
}

const char* convolves_plainly(const Node& node) {
  if (varies(argument(node, 1))) return "the sizes of its weight vary";
  return argument(node).dim() == argument(node, 1).dim() ? nullptr : "its input has no batch";
}

const char* is_plain_attention(const Node& node) {
  const int64_t rank = argument(node).dim();
  if (rank < 3) return "its query has no batch";
  if (argument(node, 1).dim() != rank || argument(node, 2).dim() != rank) {
    return "its query, key and value differ in rank";
  }
  if (!known_equal(argument(node, 1).sym_size(-3), argument(node, 2).sym_size(-3))) {
    return "its key and value differ in their heads";
  }
  for (int64_t dim = 0; dim < rank - 3 && is_true(node, "enable_gqa"); ++dim) {
    if (known_equal(argument(node).sym_size(dim), argument(node, 1).sym_size(dim))) continue;
    return "it groups heads and broadcasts a batch";
  }
  if (!is_given(node.find("attn_mask"))) return nullptr;
  if (argument(node, 3).dim() < 2) return "its mask has no rows";
  return is_true(node, "is_causal") ? "it has two masks" : nullptr;
}

const char* pools_plainly(const Node& node) {
  if (argument(node).dim() > 4) return "it has several batch dimensions";
  if (base_of(node).starts_with("avg") && is_true(node, "ceil_mode") && is_padded(node)) {
    return "OpenVINO counts the windows at the edge otherwise";
  }
  const oy_value* window = node.find("kernel_size");
  for (uint32_t back = 1; window != nullptr && back <= window->count; ++back) {
    const SymInt size = argument(node).sym_size(-int64_t{back});
    const int64_t least = size.is_symbolic() ? oy_symbol_of(size.get())->min : size.get();
    if (least < window->as_ints[window->count - back] && is_true(node, "ceil_mode")) {
      return "its window may be larger than its input";
    }
  }
  return is_given(node.find("divisor_override")) ? "it overrides the divisor" : nullptr;
}

const char* has_ordered_bounds(const Node& node) {
  const std::optional<Scalar> low = number_in(node.find("min_val"));
  const std::optional<Scalar> high = number_in(node.find("max_val"));
  return low && high && low->to<double>() <= high->to<double>() ? nullptr : "its bounds cross";
}

// PyTorch then leaves a term out, whatever it holds.
const char* has_no_zero_factor(const Node& node) {
  return is_true(node, "alpha") && is_true(node, "beta") ? nullptr : "alpha or beta is 0";
}

const char* names_a_dimension(const Node& node) {
  const oy_value& dims = *node.find("dim");
  return dims.tag == OY_TAG_INT_LIST && dims.count == 0 ? "its list of dimensions is empty"
                                                        : nullptr;
}

// OpenVINO would leave out that rounding.
const char* rounds_no_argument(const Node& node) {
  const Tensor result = result_of(node);
  bool rounds = false;
  for_each_tensor(node.arguments(), [&](const oy_value& each) {
    rounds |= is_floating(tensor_in(each).dtype()) && tensor_in(each).dtype() != result.dtype();
  });
  return rounds && result.dtype() != DType::Float32 ? "it first rounds an argument" : nullptr;
}

const char* averages_plainly(const Node& node) {
  const std::optional<Scalar> correction = number_in(node.find("correction"));
  if (correction && correction->to<double>() != 0 && correction->to<double>() != 1) {
    return "its correction is neither 0 nor 1";
  }
  const char* why = rounds_no_argument(node);
  return why != nullptr ? why : names_a_dimension(node);
}

// OpenVINO crashes as it broadcasts to the shape of a scalar.
const char* makes_no_scalar(const Node& node) {
  return result_of(node).dim() > 0 ? nullptr : "its result has no dimension";
}

const char* steps_in_its_dtype(const Node& node) {
  const bool has_fraction = std::ranges::count(node.arguments(), OY_TAG_FLOAT, &oy_value::tag) > 0;
  return has_fraction && is_integer(result_of(node).dtype()) ? "it steps through integers by floats"
                                                             : nullptr;
}

// PyTorch takes a square root there only in float32, and the two differ for -inf.
const char* has_no_half_root(const Node& node) {
  const std::optional<Scalar> exponent = number_in(node.find("exponent"));
  const bool is_root = exponent && std::abs(exponent->to<double>()) == 0.5;
  return is_root && result_of(node).dtype() == DType::Float16 ? "it is a root in float16" : nullptr;
}

// OpenVINO would drop a dimension that may be 1.
const char* squeezes_plainly(const Node& node) {
  const oy_value* dim = node.find("dim");
  const bool names_one = dim != nullptr && (dim->tag == OY_TAG_INT || dim->count == 1);
  const int64_t dropped = argument(node).dim() - result_of(node).dim();
  const bool drops_all = dim != nullptr && (names_one || dropped == dim->count);
  return !varies(argument(node)) || dropped == 0 || drops_all ? nullptr
                                                              : "it spares a dimension that varies";
}

// OpenVINO divides by the scale where PyTorch multiplies by its inverse, and so picks other pixels.
const char* doubles_plainly(const Node& node) {
  if (is_true(node, "align_corners")) return "it aligns the corners";
  const Tensor input = argument(node);
  const Tensor result = result_of(node);
  const oy_value& scales = *node.find("scale_factors");
  for (const int64_t dim : {2, 3}) {
    const auto is_the_scale = [&](int64_t scale) {
      return scales.tag == OY_TAG_LIST
                 ? scales.as_list[dim - 2].as_float == static_cast<double>(scale)
                 : known_equal(input.sym_size(dim) * scale, result.sym_size(dim));
    };
    if (std::ranges::none_of(std::array{1, 2, 4, 8, 16}, is_the_scale)) {
      return "its scale is no power of two";
    }
  }
  return nullptr;
}

const char* is_not_bfloat16(const Node& node) {
  return result_of(node).dtype() == DType::BFloat16 ? "it would lose subnormal numbers" : nullptr;
}

// OpenVINO fails at that if the right side is a constant and sizes vary.
const char* keeps_its_batch(const Node& node) {
  const Tensor left = argument(node);
  const Tensor result = result_of(node);
  bool spreads = argument(node, 1).dim() > 2 && left.dim() < result.dim();
  for (int64_t dim = 0; left.dim() == result.dim() && dim < left.dim() - 2; ++dim) {
    spreads |= !known_equal(left.sym_size(dim), result.sym_size(dim));
  }
  return spreads && varies(left) ? "it broadcasts a left side whose sizes vary" : nullptr;
}

const char* takes_floats(const Node& node) {
  return is_floating(argument(node).dtype()) ? nullptr : "its argument is not floating-point";
}

const char* has_a_row_of_indices(const Node& node) {
  return argument(node, 2).dim() == 1 ? nullptr : "its index has no dimension";
}

const char* gathers_from_all(const Node& node) {
  const Tensor self = argument(node);
  const Tensor index = argument(node, 2);
  bool is_whole = self.dim() == index.dim();
  for (int64_t dim = 0; is_whole && dim < self.dim(); ++dim) {
    const bool is_gathered = (dim - node.find("dim")->as_int) % self.dim() == 0;
    is_whole = is_gathered || known_equal(self.sym_size(dim), index.sym_size(dim));
  }
  return is_whole ? nullptr : "its index covers only some of its input";
}

// clang-format off
constexpr Rule kRules[] = {
    {kAll | kMoves,
     "alias clone contiguous detach flatten.using_ints permute reshape select.int "
     "slice.Tensor split.Tensor split_with_sizes t transpose.int unbind.int "
     "unflatten.int unsqueeze view view_as _unsafe_view chunk narrow repeat flip roll "
     "pixel_shuffle pixel_unshuffle constant_pad_nd embedding index.Tensor masked_fill.Scalar"},
    {kAll | kMoves, "tril triu", is_not_bfloat16},
    {kAll | kMoves, "expand expand_as", makes_no_scalar},
    {kAll | kMoves, "squeeze squeeze.dim squeeze.dims", squeezes_plainly},
    {kAll | kMoves, "gather", gathers_from_all},
    {kAll | kMoves, "index_select index_copy", has_a_row_of_indices},
    {kAll | kMoves, "index_put", has_one_index},
    {kAll | kMoves | kPromotes, "cat stack where.self"},
    {kAll | kMoves | kPromotes, "slice_scatter select_scatter", rounds_no_argument},
    {kAll | kMoves | kCasts, "_to_copy to.dtype to.dtype_layout to.device type_as"},
    {kAll | kMoves | kCasts, "copy", makes_no_scalar},
    {kFloats | kMoves, "reflection_pad1d reflection_pad2d"},
    {kFloats | kMoves, "upsample_nearest2d.vec", doubles_plainly},
    {kAll | kRoundsOnce, "full full_like new_full ones ones_like new_ones zeros zeros_like "
                         "new_zeros scalar_tensor empty.memory_format empty_like new_empty"},
    {kNumbers | kGrows, "arange arange.start arange.start_step", steps_in_its_dtype},
    {kBools | kPromotes | kCompares, "eq.Tensor ne.Tensor lt.Tensor le.Tensor gt.Tensor ge.Tensor "
                                     "eq.Scalar ne.Scalar lt.Scalar le.Scalar gt.Scalar ge.Scalar"},
    {kBools, "logical_not logical_and logical_or bitwise_not bitwise_and.Tensor bitwise_or.Tensor "
             "bitwise_xor.Tensor __and__.Tensor __or__.Tensor any any.dim all all.dim",
     takes_only_bools},
    {kBools, "isnan isinf", takes_floats},
    {kNumbers | kPromotes | kGrows, "add.Tensor sub.Tensor rsub.Scalar rsub.Tensor", has_no_alpha},
    {kNumbers | kPromotes | kGrows | kMagnifies, "mul.Tensor mul.Scalar"},
    {kNumbers | kPromotes, "div.Tensor_mode remainder.Scalar", divides_safely},
    {kNumbers, "neg abs"},
    {kNumbers | kPromotes | kGrows, "sum sum.dim_IntList cumsum", rounds_no_argument},
    {kNumbers | kPromotes | kLosesNan, "maximum minimum"},
    {kNumbers | kPromotes | kLosesNan, "clamp clamp_min clamp_max", has_bounds},
    {kNumbers | kLosesNan, "amax amin max min"},
    {kFloats | kPromotes | kMagnifies, "div.Tensor reciprocal sqrt rsqrt log floor ceil"},
    {kFloats | kPromotes | kMagnifies, "pow.Tensor_Scalar", has_no_half_root},
    {kFloats | kPromotes, "sin cos tanh sigmoid erf log1p"},
    {kFloats | kPromotes, "mean", rounds_no_argument},
    {kFloats | kPromotes, "mean.dim var.correction", averages_plainly},
    {kFloats | kPromotes | kLosesNan, "exp"},
    {kFloats | kLosesNan, "relu relu6 leaky_relu hardswish hardsigmoid prelu gelu"},
    {kFloats | kLosesNan, "hardtanh", has_ordered_bounds},
    {kFloats | kPromotes | kLosesNan,
     "_softmax softmax.int _log_softmax log_softmax.int _safe_softmax", rounds_no_argument},
    {kFloats, "silu glu layer_norm native_layer_norm group_norm native_group_norm rms_norm "
              "_native_batch_norm_legit_no_training"},
    {kFloats, "upsample_bilinear2d.vec", doubles_plainly},
    {kFloats | kLosesNan, "upsample_bicubic2d.vec", doubles_plainly},
    {kFloats, "batch_norm", is_not_training},
    {kFloats | kRoundsOnce, "linear mm bmm"},
    {kFloats | kRoundsOnce, "matmul", keeps_its_batch},
    {kFloats | kRoundsOnce, "addmm", has_no_zero_factor},
    {kFloats, "baddbmm", has_no_zero_factor},
    {kFloats | kRoundsOnce, "convolution conv1d conv2d conv3d conv1d.padding conv2d.padding",
     convolves_plainly},
    {kFloats | kRoundsOnce | kLosesNan, "scaled_dot_product_attention", is_plain_attention},
    {kFloats, "avg_pool1d avg_pool2d adaptive_avg_pool2d _adaptive_avg_pool2d", pools_plainly},
    {kFloats | kLosesNan, "max_pool1d max_pool2d max_pool2d_with_indices", pools_plainly},
};
// clang-format on

const Rule* rule_for(const Node& node) {
  static const auto* const rules = [] {
    auto* all = new std::map<std::string, const Rule*, std::less<>>;
    for (const Rule& rule : kRules) {
      for (const auto op : std::views::split(rule.ops, ' ')) {
        all->emplace("aten::" + std::string(op.begin(), op.end()), &rule);
      }
    }
    return all;
  }();
  const auto found = rules->find(node.op());
  return found != rules->end() ? found->second : nullptr;
}

unsigned kind_of(DType dtype) {
  return is_floating(dtype) ? kFloats : dtype == DType::Bool ? kBools : kIntegers;
}

bool is_computed_in(DType dtype) {
  using enum DType;
  return dtype == Float32 || dtype == Float16 || dtype == BFloat16 || dtype == Int64 ||
         dtype == Int32 || dtype == Bool;
}

bool is_empty(const Tensor& tensor) { return known_equal(tensor.sym_numel(), 0); }

std::string objection_to_arguments(const Node& node, unsigned traits) {
  std::string why;
  const bool joins = base_of(node) == "cat";
  for_each_tensor(node.arguments(), [&](const oy_value& value) {
    const Tensor tensor = tensor_in(value);
    const DType dtype = tensor.dtype();
    // Small integers would not wrap around, so they are only widened, as quantised weights are.
    const bool is_widened = (traits & kCasts) != 0 && element_size(dtype) <= 2;
    if (!is_computed_in(dtype) && !is_widened && !tensor.is_wrapped_number()) {
      why = "OpenVINO does not compute in " + to_string(dtype);
    }
    if (tensor.dim() > kMostDimensions) why = "it has too many dimensions";
    if (is_empty(tensor) && !joins) why = "an argument is empty";
  });
  const bool takes_a_dimension =
      node.find("dim") != nullptr || node.find("dims") != nullptr || node.find("dim0") != nullptr;
  if (takes_a_dimension && base_of(node) != "unsqueeze" &&
      node.arguments()[0].tag == OY_TAG_TENSOR && argument(node).dim() == 0) {
    why = "it names a dimension of a tensor that has none";
  }
  return why;
}

// A size or a slice's end may be any number.
std::string objection_to_numbers(const Node& node) {
  const bool computes_with_integers = is_integer(
      (traits_of(node) & kPromotes) != 0 ? promoted_dtype(node) : result_of(node).dtype());
  for (size_t i = 0; i < node.arguments().size(); ++i) {
    const std::string_view type = node.schema().arguments[i]->type;
    const std::optional<Scalar> number = number_in(&node.arguments()[i]);
    if (!number || !(type.starts_with("Scalar") || type.starts_with("Tensor"))) continue;
    const double size = std::abs(number->to<double>());
    if (std::isnan(size)) return "it has a NaN as a literal";
    if (computes_with_integers && size >= kExactIntegers)
      return "it has an integer of over 24 bits";
    if (!number->is_float() && size > INT32_MAX) return "it has an integer of over 32 bits";
  }
  return "";
}

std::string objection_to_results(const Graph& graph, const Node& node, unsigned traits) {
  const Tensor result = result_of(node);
  if (!is_computed_in(result.dtype()) || (traits & kind_of(result.dtype())) == 0) {
    return "it is not taken in " + to_string(result.dtype());
  }
  if (result.dim() > kMostDimensions) return "it has too many dimensions";
  if (node.results()[0].tag == OY_TAG_LIST && node.results()[0].count > kMostPieces) {
    return "it gives too many pieces";
  }
  std::string why;
  for_each_tensor(node.results().first(1), [&](const oy_value& each) {
    if (is_empty(tensor_in(each))) why = "its result is empty";
  });
  for_each_tensor(node.results().subspan(1), [&](const oy_value& each) {
    if (graph.variable_of(each)->use_count > 0) why = "a result beside its first is used";
  });
  return why;
}

// A tensor with dimensions counts for more than one without, and that for more than a number.
std::pair<DType, int> dtype_and_weight_of(const oy_value& value) {
  const std::optional<Scalar> number = number_in(&value);
  if (value.tag == OY_TAG_TENSOR && !number) {
    return {tensor_in(value).dtype(), tensor_in(value).dim() == 0 ? 1 : 2};
  }
  if (number && number->is_float()) return {DType::Float32, 0};
  return {number && number->is_bool() ? DType::Bool : DType::Int64, 0};
}

}  // namespace

unsigned traits_of(const Node& node) {
  const Rule* rule = rule_for(node);
  return rule != nullptr ? rule->traits : 0;
}

bool tells_tiny_from_zero(const Node& node) {
  const unsigned traits = traits_of(node);
  return (traits & (kMagnifies | kCompares)) != 0 ||
         ((traits & kCasts) != 0 && result_of(node).dtype() == DType::Bool);
}

DType promoted_dtype(const Node& node) {
  if ((traits_of(node) & kCompares) == 0) return result_of(node).dtype();
  DType best = DType::Bool;
  auto best_rank = std::pair(0, 0);
  for (const oy_value& value : node.arguments()) {
    const auto [dtype, weight] = dtype_and_weight_of(value);
    const int kind = is_floating(dtype) ? 2 : static_cast<int>(is_integer(dtype));
    const auto rank = std::pair(kind, weight);
    if (rank == best_rank && dtype != best)
      best = is_floating(dtype) ? DType::Float32 : DType::Int64;
    if (rank > best_rank) std::tie(best, best_rank) = std::pair(dtype, rank);
  }
  return best;
}

std::string objection_to(const Graph& graph, const Node& node) {
  const Rule* rule = rule_for(node);
  if (rule == nullptr) return "the plugin does not give this operator to OpenVINO";
  std::string why = objection_to_arguments(node, rule->traits);
  if (why.empty()) why = objection_to_results(graph, node, rule->traits);
  if (why.empty()) why = objection_to_numbers(node);
  if (!why.empty()) return why;
  if (const oy_value* indices = node.find("indices")) {
    for_each_tensor({indices, 1}, [&](const oy_value& index) {
      if (!is_integer(tensor_in(index).dtype())) why = "it has a mask as an index";
    });
  }
  const char* unmet = rule->condition != nullptr ? rule->condition(node) : nullptr;
  return unmet != nullptr ? unmet : why;
}

}  // namespace opyard::openvino
