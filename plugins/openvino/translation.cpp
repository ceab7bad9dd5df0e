#include "translation.hpp"

#include <algorithm>
#include <openvino/frontend/decoder.hpp>
#include <set>

#include "by_hand.hpp"
#include "cache_writes.hpp"
#include "constants.hpp"
#include "decoder.hpp"
#include "guards.hpp"
#include "hazards.hpp"
#include "operators.hpp"
#include "repairs.hpp"
#include "rules.hpp"
#include "values.hpp"
#include "watches.hpp"

namespace opyard::openvino {
namespace {

namespace fx_type = ov::frontend::type;
using ov::op::v0::Constant;

ov::PartialShape shape_of(const Tensor& tensor) {
  std::vector<ov::Dimension> dimensions;
  for (const SymInt size : tensor.sym_sizes()) {
    dimensions.push_back(size.is_symbolic() ? ov::Dimension::dynamic() : ov::Dimension(size.get()));
  }
  return dimensions;
}

// As c10::ScalarType numbers them.
int64_t scalar_type_of(DType dtype) {
  using enum DType;
  constexpr std::array kFirst = {UInt8, Int8, Int16, Int32, Int64, Float16, Float32, Float64};
  if (dtype == Bool || dtype == BFloat16) return dtype == Bool ? 11 : 15;
  return std::ranges::find(kFirst, dtype) - kFirst.begin();
}

constexpr int64_t kFloatScalarType = 6;

using Window = std::vector<int64_t>;

// Of a convolution or a pool: one number for each dimension, where the call has one for all.
Window window_in(const Node& node, std::string_view argument) {
  const std::string_view base = base_of(node);
  const size_t pool = base.find("_pool");
  const bool slides = base.starts_with("conv") || (pool != std::string_view::npos);
  const oy_value* list = node.find(argument);
  if (!slides || list->tag != OY_TAG_INT_LIST || list->count > 1) return {};
  if (list->count == 0) return argument == "stride" ? window_in(node, "kernel_size") : Window();
  const int64_t count =
      base.starts_with("conv") ? result_of(node).dim() - 2 : base[pool + sizeof "pool"] - '0';
  return Window(count, list->as_ints[0]);
}

FxArgument literal_of(const Scalar& number) {
  const auto with = [](ov::element::Type type, auto value) {
    return FxArgument{.literal = Constant::create(type, {}, {value}),
                      .type = fx_type::PyScalar(type)};
  };
  if (number.is_float()) return with(ov::element::f32, number.to<float>());
  return with(number.is_bool() ? ov::element::boolean : ov::element::i64, number.to<int64_t>());
}

class Translator {
 public:
  explicit Translator(const Graph& part)
      : part_(part),
        is_read_exactly_(find_read_exactly(part)),
        watches_(find_watches(part)),
        ids_(part.variables().size()) {}

  std::shared_ptr<ov::Model> run() {
    for (const oy_variable* each : part_.variables()) {
      if (is_constant(*each)) addresses_.insert(tensor_of(*each).data());
    }
    for (const oy_variable* input : part_.inputs()) add_input(*input);
    std::vector<const oy_variable*> fed;
    std::ranges::copy_if(part_.variables(), std::back_inserter(fed),
                         [&](const oy_variable* each) { return is_fed(*each); });
    for (const oy_variable* constant : fed) add_input(*constant);
    for (const Node node : part_.nodes()) add_node(node);
    guard_floats();
    std::vector<FxId> outputs;
    for (const oy_variable* output : part_.outputs()) {
      outputs.push_back(cast(ids_[output->index], tensor_of(*output).dtype()));
    }
    for (const oy_variable* output : part_.outputs()) {
      if (!is_cache_write(part_, *output)) continue;
      const Scatter& scatter = scatters_.at(output->producer);
      outputs.insert(outputs.end(), {scatter.indices, scatter.old_slices});
    }
    if (const std::optional<FxId> alarm = guards_.alarm()) outputs.push_back(*alarm);
    const std::shared_ptr<ov::Model> model = fx_.convert(outputs);
    for (size_t i = 0; i < fed.size(); ++i) {
      model->input(part_.inputs().size() + i).set_names({std::to_string(fed[i]->index)});
    }
    repair(*model);
    for (size_t i = 0; i < part_.outputs().size(); ++i) {
      const ov::PartialShape wanted = shape_of(tensor_of(*part_.outputs()[i]));
      OPENVINO_ASSERT(model->output(i).get_partial_shape().compatible(wanted),
                      "the frontend gives \"", part_.outputs()[i]->name, "\" the shape ",
                      model->output(i).get_partial_shape(), " instead of ", wanted);
    }
    return model;
  }

 private:
  // OpenVINO reads the subnormal numbers of a constant as 0, but not those of an input.
  bool is_fed(const oy_variable& variable) const {
    return is_read_exactly_[variable.index] &&
           watches_.constants_with_subnormals.contains(&variable);
  }

  void add_input(const oy_variable& input) {
    if (input.value.tag == OY_TAG_TENSOR) {
      const Tensor tensor = tensor_of(input);
      ids_[input.index] = fx_.add_input(element_type_of(tensor.dtype()), shape_of(tensor));
      return;
    }
    ids_[input.index] = fx_.add_input(ov::element::i64, {});
    // Read off a shape, it lets OpenVINO see that sizes are equal, which its fusions need.
    for (const oy_variable* other : part_.inputs()) {
      if (other->value.tag != OY_TAG_TENSOR) return;
      const Tensor tensor = tensor_of(*other);
      const auto dim = std::ranges::find(tensor.sym_sizes(), input.value.as_int, &SymInt::get);
      if (dim == tensor.sym_sizes().end()) continue;
      const FxArgument place = literal_of(Scalar(int64_t{dim - tensor.sym_sizes().begin()}));
      const FxId size = fx_.add(
          {.op = "aten.sym_size.int", .arguments = {FxArgument::of(ids_[other->index]), place}});
      ids_[input.index] = cast(size, DType::Int64);
      return;
    }
  }

  FxId id_of(const oy_value& value) {
    const oy_variable& variable = *part_.variable_of(value);
    FxId& id = ids_[variable.index];
    if (id != 0) return id;
    const Port constant = constant_of(part_, tensor_of(variable));
    return id = fx_.add({}, [constant](const auto&) { return Port(constant); });
  }

  // For a tensor, a symbol or a number.
  FxId operand_of(const oy_value& value) {
    const std::optional<Scalar> number = number_in(&value);
    if (!number) return id_of(value);
    return fx_.add({}, [literal = literal_of(*number).literal](const auto&) { return literal; });
  }

  FxId cast(FxId value, DType dtype) {
    return fx_.add({value},
                   [dtype](const auto& in) { return converted(in[0], element_type_of(dtype)); });
  }

  FxArgument list_of(std::span<const oy_sym_int> sizes) {
    if (std::ranges::none_of(sizes, oy_symbol_of)) {
      const ov::element::Type type = sizes.empty() ? ov::element::i32 : ov::element::i64;
      return {
          .literal =
              Constant::create(type, {sizes.size()}, std::vector(sizes.begin(), sizes.end())),
          .type = fx_type::List(sizes.empty() ? ov::Any(type) : ov::Any(fx_type::PyScalar(type)))};
    }
    FxArgument list;
    for (const oy_sym_int size : sizes) list.items.push_back(argument_of(oy_value_sym_int(size)));
    return list;
  }

  FxArgument list_of(std::span<const oy_value> values, std::optional<DType> dtype) {
    FxArgument list;
    std::vector<float> floats;
    for (const oy_value& value : values) {
      if (value.tag == OY_TAG_FLOAT) floats.push_back(static_cast<float>(value.as_float));
      if (value.tag == OY_TAG_TENSOR && known_equal(tensor_in(value).sym_numel(), 0)) continue;
      list.items.push_back(argument_of(value, dtype));
    }
    if (floats.size() < values.size()) return list;
    return {.literal = Constant::create(ov::element::f32, {floats.size()}, floats),
            .type = fx_type::List(fx_type::PyScalar(ov::element::f32))};
  }

  // `dtype` is the one that tensors are to have. Devices and memory formats mean nothing here.
  FxArgument argument_of(const oy_value& value, std::optional<DType> dtype = std::nullopt) {
    if (const std::optional<Scalar> number = number_in(&value)) {
      return literal_of(dtype && is_floating(*dtype) ? Scalar(number->to<double>()) : *number);
    }
    switch (value.tag) {
      case OY_TAG_TENSOR:
      case OY_TAG_SYM_INT:
        return FxArgument::of(dtype ? cast(id_of(value), *dtype) : id_of(value));
      case OY_TAG_INT_LIST:
      case OY_TAG_SYM_INT_LIST:
        return list_of({value.as_ints, value.count});
      case OY_TAG_LIST:
        return list_of({value.as_list, value.count}, dtype);
      case OY_TAG_DTYPE:
        return literal_of(Scalar(scalar_type_of(from_c(value.as_dtype))));
      case OY_TAG_STRING:
        return {.literal = std::make_shared<Constant>(ov::element::u8, ov::Shape{value.count},
                                                      value.as_string),
                .type = fx_type::Str(),
                .text = {value.as_string, value.count}};
      default:
        return {};
    }
  }

  static ov::Any keyword_of(const oy_value& value) {
    if (value.tag == OY_TAG_DTYPE) return element_type_of(from_c(value.as_dtype));
    if (value.tag == OY_TAG_STRING) return std::string(value.as_string, value.count);
    const std::optional<Scalar> number = number_in(&value);
    return number ? ov::Any(Port(literal_of(*number).literal)) : ov::Any();
  }

  // OpenVINO would round each step to 16 bits, and PyTorch rounds only the result.
  static bool widens(const Node& node) {
    const DType dtype = result_of(node).dtype();
    if (base_of(node) == "addmm" && dtype == DType::Float16) return true;  // before the bias
    return is_floating(dtype) && (traits_of(node) & (kMoves | kRoundsOnce)) == 0;
  }

  // OpenVINO knows a packed weight by its address and shape, and so would mix up a square one with
  // its transpose, or two views of one. Those are laid out with a row for each column of the
  // result. A weight that is fed to other nodes gets a constant too, since only that is packed.
  std::optional<FxId> own_weight_of(const Node& node, const oy_value& value) {
    const std::string_view base = base_of(node);
    const size_t place = base == "addmm" || base == "baddbmm" ? 2 : 1;
    if (!multiplies_matrices(node) || &value != &node.arguments()[place]) return std::nullopt;
    const oy_variable& variable = *part_.variable_of(value);
    Tensor weight = tensor_of(variable);
    if (!is_constant(variable) || weight.dim() < 2) return std::nullopt;
    const bool is_ambiguous =
        weight.size(-1) == weight.size(-2) || addresses_.count(weight.data()) > 1;
    if (!is_ambiguous && !is_fed(variable)) return std::nullopt;
    const auto flipped = [&](const Tensor& tensor) {
      return base == "linear" ? tensor : part_.runtime().op("aten::transpose.int")(tensor, -1, -2);
    };
    weight = flipped(part_.runtime().op("aten::contiguous")(flipped(weight)));
    const Port constant = constant_of(part_, weight);
    return fx_.add({}, [constant](const auto&) { return Port(constant); });
  }

  FxArgument positional_of(const Node& node, const oy_parameter& parameter, const oy_value& value) {
    if (const std::optional<FxId> weight = own_weight_of(node, value)) {
      return FxArgument::of(widens(node) ? cast(*weight, DType::Float32) : *weight);
    }
    if (const Window window = window_in(node, parameter.name); !window.empty()) {
      return list_of(window);
    }
    if (widens(node) && value.tag == OY_TAG_DTYPE) return literal_of(Scalar(kFloatScalarType));
    const std::string_view type = parameter.type;
    const bool is_promoted = (traits_of(node) & kPromotes) != 0 &&
                             (type.starts_with("Tensor") || type.starts_with("Scalar")) &&
                             std::string_view(parameter.name) != "condition";
    FxArgument argument =
        argument_of(value, is_promoted ? std::optional(promoted_dtype(node)) : std::nullopt);
    if (widens(node) && value.tag == OY_TAG_TENSOR && argument.node != 0 &&
        (is_promoted || is_floating(tensor_in(value).dtype()))) {
      argument.node = cast(argument.node, DType::Float32);
    }
    return argument;
  }

  FxNode call_for(const Node& node) {
    const std::string overload(node.op().substr(std::string_view("aten::").size()));
    FxNode call{
        .op = "aten." + overload + (overload.find('.') == std::string::npos ? ".default" : ""),
        .schema = node.schema().text};
    for (size_t i = 0; i < node.arguments().size(); ++i) {
      const oy_parameter& parameter = *node.schema().arguments[i];
      const oy_value& value = node.arguments()[i];
      if ((parameter.flags & OY_PARAMETER_KEYWORD_ONLY) == 0) {
        call.arguments.push_back(positional_of(node, parameter, value));
      } else if (ov::Any keyword = keyword_of(value);
                 !keyword.empty() && !is_default(parameter, value)) {
        call.keywords[parameter.name] = std::move(keyword);
      }
    }
    // The frontend's own choice of a default dtype is not always PyTorch's.
    const oy_value* dtype = node.find("dtype");
    if (dtype != nullptr && dtype >= node.arguments().data() + call.arguments.size()) {
      call.keywords["dtype"] =
          widens(node) ? ov::element::f32 : element_type_of(result_of(node).dtype());
    }
    if (node.find("correction") != nullptr && !is_given(node.find("correction"))) {
      call.keywords["correction"] = Port(literal_of(Scalar(int64_t{1})).literal);
    }
    return call;
  }

  FxId safe_indices(const oy_value& indices, const oy_value& indexed, int64_t dim,
                    bool may_be_negative) {
    const Tensor tensor = tensor_in(indexed);
    const SymInt size = tensor.sym_size(dim);
    return guards_.safe_indices(id_of(indices), id_of(indexed), dim < 0 ? dim + tensor.dim() : dim,
                                size.is_symbolic() ? std::nullopt : std::optional(size.get()),
                                may_be_negative);
  }

  // OpenVINO reads zeros for an index out of range, and writes wherever it points.
  void guard_indices(const Node& node, FxNode& call) {
    const std::span<const oy_value> given = node.arguments();
    if (base_of(node) == "embedding") {
      call.arguments[1] = FxArgument::of(safe_indices(given[1], given[0], 0, false));
    } else if (node.find("index") != nullptr && node.find("index")->tag == OY_TAG_TENSOR) {
      call.arguments[2] = FxArgument::of(safe_indices(given[2], given[0], given[1].as_int, false));
    } else if (const oy_value* indices = node.find("indices")) {
      for (uint32_t dim = 0; dim < indices->count; ++dim) {
        if (indices->as_list[dim].tag != OY_TAG_TENSOR) continue;
        call.arguments[1].items[dim] =
            FxArgument::of(safe_indices(indices->as_list[dim], given[0], dim, true));
      }
    }
  }

  // T5 and its like make an integer of log(0), and then never use it. PyTorch does not define it.
  void guard_truncation(const Node& node, FxNode& call) {
    if ((traits_of(node) & kCasts) == 0 || !is_integer(result_of(node).dtype())) return;
    const size_t place = base_of(node) == "copy" ? 1 : 0;
    const oy_value& source = node.arguments()[place];
    if (!is_floating(tensor_in(source).dtype())) return;
    FxId floats = operand_of(source);
    if (part_.variable_of(source)->producer != nullptr) {
      floats = call.arguments[place].node = zero_for_minus_infinity(fx_, floats);
    }
    guards_.watch_integers(floats);
  }

  void guard_integers(const Node& node, FxId result) {
    if (!is_integer(result_of(node).dtype()) || (traits_of(node) & kGrows) == 0) return;
    const std::span<const oy_value> given = node.arguments();
    if (base_of(node) == "mul")
      return guards_.watch_product(operand_of(given[0]), operand_of(given[1]));
    if (base_of(node).ends_with("sum")) return guards_.watch_sum(operand_of(given[0]));
    guards_.watch_integers(result);
  }

  void guard_floats() {
    for (const oy_variable* each : part_.variables()) {
      const std::optional<Range>& range = watches_.ranges[each->index];
      if (range && each->use_count > 0)
        guards_.watch_floats(id_of(each->value), tensor_of(*each).dim(), *range);
    }
    for (const RowWatch& rows : watches_.rows)
      guards_.watch_rows(id_of(rows.mask->value), rows.dim);
  }

  FxId translate_softmax(const Node& node, const FxNode& call) {
    const FxId scores = call.arguments[0].node;
    const int64_t dim = node.find("dim")->as_int;
    const bool keeps_subnormals = !base_of(node).ends_with("log_softmax") &&
                                  is_read_exactly_[part_.variable_of(node.results()[0])->index];
    const FxId result =
        keeps_subnormals ? softmax_with_subnormals(fx_, scores, dim) : fx_.add(call);
    if (!watches_.closable_softmaxes.contains(node.get())) return result;
    return fill_closed_rows(fx_, result, scores, dim, NAN);
  }

  FxId translate_call(const Node& node) {
    FxNode call = call_for(node);
    guard_indices(node, call);
    guard_truncation(node, call);
    if (base_of(node) == "index_copy" || base_of(node) == "index_put") {
      return (scatters_[node.get()] = scatter_slices(fx_, node, call)).result;
    }
    if (const std::optional<FxId> own = translate_by_hand(fx_, node, call)) return *own;
    if (base_of(node).ends_with("softmax")) return translate_softmax(node, call);
    const oy_value& first = node.results()[0];
    call.list_size = first.tag == OY_TAG_LIST    ? first.count
                     : node.results().size() > 1 ? node.results().size()
                                                 : 0;
    return fx_.add(std::move(call));
  }

  void add_node(const Node& node) {
    const FxId whole = translate_call(node);
    const bool is_single = node.results().size() == 1 && node.results()[0].tag == OY_TAG_TENSOR;
    int64_t place = 0;
    for_each_tensor(node.results(), [&](const oy_value& result) {
      const oy_variable& variable = *part_.variable_of(result);
      const FxArgument index = literal_of(Scalar(place++));
      if (variable.use_count == 0 && !is_single) return;
      const FxId made = is_single ? whole
                                  : fx_.add({.op = "<built-in function getitem>",
                                             .arguments = {FxArgument::of(whole), index}});
      ids_[variable.index] = cast(made, tensor_of(variable).dtype());
    });
    if (is_single) guard_integers(node, id_of(node.results()[0]));
  }

  const Graph& part_;
  const std::vector<bool> is_read_exactly_;
  const Watches watches_;
  std::vector<FxId> ids_;                 // by variable
  std::multiset<const void*> addresses_;  // of the constants
  std::map<const oy_node*, Scatter> scatters_;
  FxGraph fx_;
  Guards guards_{fx_};
};

}  // namespace

std::shared_ptr<ov::Model> translate(const Graph& part) { return Translator(part).run(); }

}  // namespace opyard::openvino
