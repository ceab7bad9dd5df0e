#include "ranges.hpp"

#include <bit>
#include <initializer_list>
#include <limits>
#include <openvino/core/type/bfloat16.hpp>
#include <openvino/core/type/float16.hpp>
#include <ranges>

#include "rules.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

constexpr double kMostElements = 0x1p32;  // along sizes that vary
constexpr double kRounding = 2;           // what the rounding of a long sum may add

// The loop has no exit, so that it is vectorised. Floats are ordered as these keys are.
template <class Bits, class Decode>
Content scan(const Tensor& tensor, uint32_t subnormal_bits, const Decode& decode) {
  constexpr Bits kSize = std::numeric_limits<Bits>::max();
  const auto key_of = [](Bits bits) { return static_cast<Bits>(bits < 0 ? bits ^ kSize : bits); };
  const auto* elements = static_cast<const Bits*>(tensor.data());
  const int64_t count = tensor.numel();
  if (count == 0) return {{0, 0}};
  Bits least = kSize;
  Bits most = std::numeric_limits<Bits>::min();
  unsigned subnormal = 0;
  for (int64_t i = 0; i < count; ++i) {
    least = std::min(least, key_of(elements[i]));
    most = std::max(most, key_of(elements[i]));
    subnormal |=
        static_cast<unsigned>(static_cast<uint32_t>(elements[i] & kSize) - 1 < subnormal_bits);
  }
  const Range range{decode(key_of(least)), decode(key_of(most))};
  const bool has_nan = std::isnan(range.low) || std::isnan(range.high);
  return {has_nan ? Range() : range, subnormal != 0};
}

Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
Range operator+(Range a, Range b) { return {a.low + b.low, a.high + b.high}; }

Range spanned_by(std::initializer_list<double> ends) {
  if (std::ranges::any_of(ends, [](double each) { return std::isnan(each); })) return {};
  return {std::min(ends), std::max(ends)};
}

Range operator*(Range a, Range b) {
  return spanned_by({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
}

// For a function that is monotonic on each side of 0.
template <class Function>
Range through(Range range, const Function& function) {
  const double nearest_zero = std::clamp(0.0, range.low, range.high);
  return spanned_by({function(range.low), function(range.high), function(nearest_zero)});
}

// With 0 inside it has both infinities, as 0 has two signs.
Range power(Range base, double exponent) {
  if (exponent < 0 && base.low <= 0 && base.high >= 0) return {};
  return through(base, [=](double x) { return std::pow(x, exponent); });
}

// To the nearest number with so many binary digits.
double rounded(double number, int digits) {
  int exponent = 0;
  const double fraction = std::frexp(number, &exponent);
  const double nearest =
      std::ldexp(std::nearbyint(std::ldexp(fraction, digits)), exponent - digits);
  return std::abs(nearest) > FLT_MAX ? nearest * HUGE_VAL : nearest;
}

// OpenVINO may or may not round to 16 bits, and never lets float16 overflow.
Range stored_as(DType dtype, Range range) {
  const int digits = dtype == DType::BFloat16 ? 8 : dtype == DType::Float16 ? 11 : FLT_MANT_DIG;
  range = hull({rounded(range.low, digits), rounded(range.high, digits)},
               {rounded(range.low, FLT_MANT_DIG), rounded(range.high, FLT_MANT_DIG)});
  if (range.low > 0 && range.low < FLT_MIN) range.low = 0;
  if (range.high < 0 && range.high > -FLT_MIN) range.high = 0;
  return range;
}

// `result`, unless float32 cannot hold the `step` that leads to it.
Range unless_over(double step, Range result) {
  return step * kRounding <= FLT_MAX ? result : Range();
}

double count_of(SymInt size) {
  return size.is_symbolic() ? kMostElements : static_cast<double>(size.get());
}

// A node's arguments, as the rules ask about them.
class Operands {
 public:
  Operands(const Graph& graph, const Node& node, const RangeLookup& lookup)
      : graph(graph), node(node), lookup_(lookup) {}

  Range operator[](size_t place) const { return of(node.arguments()[place]); }
  Range named(std::string_view name, double otherwise) const {
    return is_given(node.find(name)) ? of(*node.find(name)) : Range{otherwise, otherwise};
  }
  Tensor tensor(size_t place) const { return tensor_in(node.arguments()[place]); }

  // Of the tensors and numbers that its results may be copies of.
  Range all() const {
    Range range{HUGE_VAL, -HUGE_VAL};
    for_each_read(node, [&](const oy_value& each) {
      const bool selects = &each == node.find("condition") || &each == node.find("mask");
      const bool may_index = (traits_of(node) & (kCasts | kPromotes)) == 0;
      if (selects || (may_index && !is_floating(tensor_in(each).dtype()))) return;
      range = hull(range, of(each));
    });
    for (size_t i = 0; i < node.arguments().size(); ++i) {
      const std::string_view type = node.schema().arguments[i]->type;
      if (type == "Scalar") range = hull(range, (*this)[i]);
    }
    return range;
  }

  // At most so many elements of the first argument go into one of the result.
  double reduced() const {
    const oy_value* dim = node.find("dim");
    if (is_given(dim) && (dim->tag == OY_TAG_INT || dim->count == 1)) {
      return count_of(tensor(0).sym_size(dim->tag == OY_TAG_INT ? dim->as_int : dim->as_ints[0]));
    }
    const oy_value* shape = node.find("normalized_shape");
    if (shape != nullptr && shape->count == 1) return count_of(tensor(0).sym_size(-1));
    return count_of(tensor(0).sym_numel());
  }

  const Graph& graph;
  const Node& node;

 private:
  Range of(const oy_value& value) const {
    const std::optional<Scalar> number = number_in(&value);
    if (!number) return lookup_(value);
    const double literal = rounded(number->to<double>(), FLT_MANT_DIG);
    return {literal, literal};
  }

  const RangeLookup& lookup_;
};

Range negated(Range range) { return {-range.high, -range.low}; }

// For x * rsqrt(mean(x ** 2, dim, keepdim=True) + eps), the size of that dimension.
std::optional<double> width_of_rms_norm(const Graph& graph, const Node& product) {
  const oy_node* sum = maker_of(graph, maker_of(graph, product.get(), 1, "rsqrt"), 0, "add");
  const oy_node* mean = maker_of(graph, sum, 0, "mean");
  const oy_node* square = maker_of(graph, mean, 0, "pow");
  if (square == nullptr || !is_literal(&square->arguments[1], 2) || !is_true(mean, "keepdim") ||
      number_in(&sum->arguments[1]).value_or(0).to<float>() <= 0 ||
      !is_literal(&sum->arguments[2], 1) ||
      graph.variable_of(square->arguments[0]) != graph.variable_of(product.arguments()[0])) {
    return std::nullopt;
  }
  return Operands(graph, mean, {}).reduced();
}

Range multiplied(const Operands& in) {
  const std::optional<double> width = width_of_rms_norm(in.graph, in.node);
  if (width && in[0].is_finite() && in[1].is_finite())
    return Range::within(kRounding * std::sqrt(*width));
  const oy_variable* first = in.graph.variable_of(in.node.arguments()[0]);
  return first == in.graph.variable_of(in.node.arguments()[1]) ? power(in[0], 2) : in[0] * in[1];
}

Range clamped(Range range, Range least, Range most) {
  range = {std::max(range.low, least.low), std::max(range.high, least.high)};
  return {std::min(range.low, most.low), std::min(range.high, most.high)};
}

Range dot(Range left, Range right, double terms) {
  return Range::within(left.size() * right.size()) * Range{0, kRounding * terms};
}

// The bias comes first there.
Range added_product(const Operands& in) {
  const Range product = dot(in[1], in[2], count_of(in.tensor(1).sym_size(-1)));
  return unless_over(product.size(),
                     (in[0] * in.named("beta", 1)) + (product * in.named("alpha", 1)));
}

Range convolved(const Operands& in) {
  const Tensor weight = in.tensor(1);
  const SymInt outputs = weight.sym_size(is_true(in.node, "transposed") ? 1 : 0);
  const double terms = count_of(weight.sym_numel()) / count_of(outputs);  // its sizes are fixed
  return dot(in[0], in[1], terms) + in.named("bias", 0);
}

Range scaled_and_shifted(const Operands& in, Range normal) {
  return (normal * in.named("weight", 1)) + in.named("bias", 0);
}

Range normalised(const Operands& in) {
  if (in.named("eps", FLT_EPSILON).low < FLT_MIN) return {};
  const double squares = power(in[0] + negated(in[0]), 2).high + power(in[0], 2).high;
  const Range normal = Range::within(kRounding * std::sqrt(in.reduced()));
  return unless_over(squares * in.reduced(), scaled_and_shifted(in, normal));
}

Range batch_normalised(const Operands& in) {
  const Range factor = power(in.named("running_var", 1) + in.named("eps", 0), -0.5);
  const double sizes = in[0].size() + in.named("running_mean", 0).size();
  return scaled_and_shifted(in, Range::within(sizes) * factor);
}

Range attended(const Operands& in) {
  const double factor = std::max(1.0, in.named("scale", 1).size());
  const Range scores = dot(in[0], in[1], factor * count_of(in.tensor(0).sym_size(-1)));
  const bool is_safe =
      scores.size() < kLargestScore && std::isfinite(in.named("attn_mask", 0).high);
  return is_safe ? unless_over(in[2].size() * kMostElements, hull(in[2], {0, 0})) : Range();
}

using RangeRule = Range (*)(const Operands& in);

// clang-format off
constexpr std::pair<std::string_view, RangeRule> kRangeRules[] = {
    {"full full_like new_full scalar_tensor amax amin max min max_pool1d max_pool2d "
     "max_pool2d_with_indices", [](auto& in) { return in.all(); }},
    {"tril triu arange", [](auto& in) { return hull(in.all(), {0, 0}); }},
    {"ones ones_like new_ones zeros zeros_like new_zeros empty empty_like new_empty sigmoid "
     "hardsigmoid _softmax softmax _safe_softmax", [](auto&) { return Range{0, 1}; }},
    {"sin cos tanh erf", [](auto&) { return Range::within(1); }},
    {"add", [](auto& in) { return in[0] + (in[1] * in.named("alpha", 1)); }},
    {"sub", [](auto& in) { return in[0] + negated(in[1] * in.named("alpha", 1)); }},
    {"rsub", [](auto& in) { return in[1] + negated(in[0] * in.named("alpha", 1)); }},
    {"mul", multiplied},
    {"div", [](auto& in) { return in[0] * stored_as(DType::Float32, power(in[1], -1)); }},
    {"neg", [](auto& in) { return negated(in[0]); }},
    {"abs", [](auto& in) { return through(in[0], [](double x) { return std::abs(x); }); }},
    {"pow", [](auto& in) { return in[1].low == in[1].high ? power(in[0], in[1].low) : Range(); }},
    {"reciprocal", [](auto& in) { return power(in[0], -1); }},
    {"sqrt", [](auto& in) { return power(in[0], 0.5); }},
    {"rsqrt", [](auto& in) { return power(in[0], -0.5); }},
    {"exp", [](auto& in) { return through(in[0], [](double x) { return std::exp(x); }); }},
    {"log", [](auto& in) { return through(in[0], [](double x) { return std::log(x); }); }},
    {"log1p", [](auto& in) { return through(in[0], [](double x) { return std::log1p(x); }); }},
    {"floor ceil", [](auto& in) { return Range{std::floor(in[0].low), std::ceil(in[0].high)}; }},
    {"maximum", [](auto& in) { return clamped(in[0], in[1], {HUGE_VAL, HUGE_VAL}); }},
    {"minimum", [](auto& in) { return clamped(in[0], {-HUGE_VAL, -HUGE_VAL}, in[1]); }},
    {"clamp clamp_min clamp_max",
     [](auto& in) { return clamped(in[0], in.named("min", -HUGE_VAL), in.named("max", HUGE_VAL)); }},
    {"hardtanh", [](auto& in) { return clamped(in[0], in[1], in[2]); }},
    {"relu relu6", [](auto& in) { return Range{0, std::max(0.0, in[0].high)}; }},
    {"leaky_relu prelu", [](auto& in) { return hull(in[0], Range{in[0].low, 0} * in[1]); }},
    {"silu glu", [](auto& in) { return hull(in[0], {0, 0}); }},
    {"gelu hardswish upsample_bilinear2d upsample_bicubic2d",
     [](auto& in) { return unless_over(6 * in[0].size(), Range::within(2 * in[0].size())); }},
    {"_log_softmax log_softmax",
     [](auto& in) { return Range{in[0].low - in[0].high - std::log(kMostElements), 0}; }},
    {"sum cumsum", [](auto& in) { return in[0] * Range{0, kRounding * in.reduced()}; }},
    {"mean avg_pool1d avg_pool2d adaptive_avg_pool2d _adaptive_avg_pool2d",
     [](auto& in) { return unless_over(in[0].size() * in.reduced(), hull(in[0], {0, 0})); }},
    {"var", [](auto& in) {
       const Range squares = power(in[0] + negated(in[0]), 2);
       const bool may_divide_by_zero = in.named("correction", 1).high > 0;
       return may_divide_by_zero ? Range() : unless_over(squares.high * in.reduced(), squares); }},
    {"linear mm bmm matmul", [](auto& in) {
       return dot(in[0], in[1], count_of(in.tensor(0).sym_size(-1))) + in.named("bias", 0); }},
    {"addmm baddbmm", added_product},
    {"convolution conv1d conv2d conv3d", convolved},
    {"layer_norm native_layer_norm group_norm native_group_norm rms_norm", normalised},
    {"batch_norm _native_batch_norm_legit_no_training", batch_normalised},
    {"scaled_dot_product_attention", attended},
};
// clang-format on

RangeRule range_rule_for(const Node& node) {
  for (const auto& [bases, rule] : kRangeRules) {
    for (const auto base : std::views::split(bases, ' ')) {
      if (std::string_view(base.begin(), base.end()) == base_of(node)) return rule;
    }
  }
  if ((traits_of(node) & kMoves) != 0) return [](const Operands& in) { return in.all(); };
  return [](const Operands&) { return Range(); };
}

}  // namespace

Content content_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::Float32) {
    return scan<int32_t>(tensor, 0x7FFFFF, [](int32_t bits) { return std::bit_cast<float>(bits); });
  }
  if (tensor.dtype() == DType::Float16) {
    return scan<int16_t>(tensor, 0,
                         [](int16_t bits) { return float{ov::float16::from_bits(bits)}; });
  }
  return scan<int16_t>(tensor, 0x7F,
                       [](int16_t bits) { return float{ov::bfloat16::from_bits(bits)}; });
}

Range range_of(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (is_integer(dtype)) return Range::within(element_size(dtype) == 1 ? 256 : kExactIntegers);
  return Range::within(dtype == DType::Float16    ? 65504
                       : dtype == DType::BFloat16 ? 0x1.FEp127
                                                  : FLT_MAX);
}

Range range_of(const Graph& graph, const Node& node, const RangeLookup& lookup) {
  const Range range = range_rule_for(node)(Operands(graph, node, lookup));
  if (std::isnan(range.low) || std::isnan(range.high)) return {};
  return stored_as(result_of(node).dtype(), range);
}

}  // namespace opyard::openvino
