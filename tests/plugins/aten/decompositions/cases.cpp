#include "tests/plugins/aten/decompositions/cases.hpp"

#include <algorithm>
#include <map>
#include <random>

namespace opyard::test {
namespace {

using Indices = std::vector<std::optional<Tensor>>;

class Cases {
 public:
  Cases(const Runtime& runtime, std::string name, DType dtype)
      : runtime_(runtime), name_(std::move(name)), dtype_(dtype) {}

  std::vector<Arguments> pointwise() && {
    const oy_schema& schema = runtime_.op("aten::" + name_).schema();
    std::vector<std::string_view> inputs;
    for (const oy_parameter* each : std::span(schema.arguments, schema.argument_count)) {
      if (std::string_view(each->type).starts_with("Tensor")) inputs.emplace_back(each->name);
    }
    for (const Arguments& others : pointwise_options()) {
      for (const std::vector<Tensor>& operands : pointwise_operands(inputs.size())) {
        Arguments& call = all_.emplace_back();
        for (size_t i = 0; i < inputs.size(); ++i) {
          const bool is_mask = inputs[i] == "mask" || inputs[i] == "condition";
          call.push_back(owned(is_mask ? truths(operands[i]) : operands[i]));
        }
        for (const core::Value& other : others) call.push_back(owned(other.get()));
      }
    }
    return std::move(all_);
  }

  std::vector<Arguments> others() && {
    products();
    reductions();
    lines();
    gathers();
    norms();
    attention();
    convolutions();
    poolings();
    return std::move(all_);
  }

 private:
  template <class T>
  static core::Value owned(const T& value) {
    detail::Scratch scratch;
    return core::Value::copy_of(detail::lend(value, scratch));
  }

  template <class... Args>
  static Arguments list(const Args&... args) {
    Arguments arguments;
    (arguments.push_back(owned(args)), ...);
    return arguments;
  }

  template <class... Args>
  void add(const Args&... args) {
    all_.push_back(list(args...));
  }

  bool is(std::initializer_list<std::string_view> names) const {
    return std::ranges::count(names, name_) > 0;
  }

  template <class... Args>
  Tensor aten(const std::string& name, const Args&... args) const {
    return runtime_.op("aten::" + name)(args...);
  }

  Tensor number(const Scalar& value) const { return wrap_number(runtime_.host(), value); }
  Tensor cast(const Tensor& tensor, DType dtype) const { return aten("_to_copy", tensor, dtype); }
  Tensor truths(const Tensor& x) const { return aten("gt.Scalar", cast(x, DType::Float32), 0.5); }

  // From -4 to 4, with all of the dtype's digits.
  Tensor any(const Ints& sizes) {
    const Tensor values = empty(runtime_.host(), IntList(sizes), DType::Float64);
    std::uniform_real_distribution<double> spread(-4, 4);
    for (double& value : values.mutable_values<double>()) value = spread(random_);
    return cast(dtype_ == DType::Bool ? truths(values) : values, dtype_);
  }

  Tensor reversed(const Ints& sizes) {
    Ints order(sizes.size());
    for (int64_t dim = 0; dim < std::ssize(order); ++dim) order[dim] = std::ssize(order) - 1 - dim;
    return aten("permute", any(Ints(sizes.rbegin(), sizes.rend())), order);
  }

  Tensor with_gaps(Ints sizes) {
    sizes.back() = 2 * sizes.back() + 1;
    return aten("slice.Tensor", any(sizes), -1, 1, None, 2);
  }

  Tensor channels_last(const Ints& sizes) {
    return aten("contiguous", any(sizes), MemoryFormat::ChannelsLast);
  }

  std::vector<Tensor> layouts(const Ints& sizes) {
    return {any(sizes), reversed(sizes), with_gaps(sizes)};
  }

  // The whole range of the dtype, along the first of `rank` dimensions.
  Tensor special(size_t rank) const {
    Tensor values = int64s_of({0, 1, -1, 2, 7, -100, 127, -128, 255, INT64_MAX, INT64_MIN});
    if (is_floating(dtype_)) {
      Values sizes = {0,   1e-40, 1e-20, 1e-7, 3e-4, 0.1,  0.25, 0.3, 0.5,  0.7,  1,
                      1.5, 2.5,   9,     21,   60,   89.2, 1e3,  6e4, 1e20, 3e38, kInf};
      for (size_t i = sizes.size(); i-- > 0;) sizes.push_back(-sizes[i]);
      sizes.push_back(kNan);
      values = vector_of(sizes, DType::Float64);
    }
    Ints shape(rank, 1);
    shape[0] = values.numel();
    return aten("view", cast(values, dtype_), shape);
  }

  // Rows of four, some with values that are not finite.
  Tensor hard_rows() const {
    const Values values = {1, 3,     3, 2, kNan,  1,     kNan,  2,     -kInf, 1,    -kInf,
                           0, 0,     0, 0, 0,     -kInf, -kInf, -kInf, -kInf, kInf, 1,
                           2, -kInf, 0, 9, -1000, -1001, 1000,  1001,  1002,  1000};
    return cast(tensor_of({8, 4}, values, DType::Float64), dtype_);
  }

  std::vector<std::vector<Tensor>> pointwise_operands(size_t count) {
    std::vector<std::vector<Tensor>> sets = {
        {any({}), any({}), any({})},
        {any({0, 3}), any({3}), any({1})},
        {reversed({3, 1, 4}), any({3, 1, 4}), with_gaps({4})},
        {with_gaps({5, 7}), reversed({5, 7}), any({5, 1})},
        {aten("expand", any({4}), Ints{3, 4}), reversed({2, 3, 4}), any({2, 1, 1})},
        {any({2, 3}), any({4}), any({4})}};
    // Three operands of all sizes would mostly test in which order a sum overflows.
    // Likewise, a huge gradient would only magnify what 1 + erf(x) loses, as it does in PyTorch.
    const Tensor first = is({"gelu_backward"}) ? any({3}) : special(1);
    sets.push_back({first, count < 3 ? special(2) : any({3, 1}), any({2, 1, 1})});
    if (count == 1) return sets;
    const Scalar whole = dtype_ == DType::Bool ? Scalar(true) : Scalar(3);
    const Tensor tenth = number(is_floating(dtype_) ? Scalar(0.1) : whole);
    sets.push_back({any({9}), tenth, any({9})});
    sets.push_back({tenth, any({9}), number(whole)});
    sets.push_back({any({9}), number(2.5), any({9})});
    // It is 0 once it is promoted.
    if (name_.starts_with("logical") && dtype_ == DType::Float16) {
      sets.push_back({any({9}), number(1e-9)});
    }
    return sets;
  }

  // The arguments that follow the tensors.
  std::vector<Arguments> pointwise_options() const {
    std::vector<Arguments> sets;
    const auto with = [&](std::initializer_list<std::string_view> names, const auto&... values) {
      if (is(names)) sets.push_back(list(values...));
    };
    with({"add.Tensor", "sub.Tensor", "addcmul", "addcdiv"}, -2);
    with({"clamp", "hardtanh", "threshold"}, -1, 2);
    with({"clamp", "hardtanh"}, 2.5, 0.1);
    with({"clamp"}, None, 1);
    with({"clamp"}, -kInf, kInf);
    with({"clamp"}, kNan, 1);
    with({"clamp_min", "clamp_max", "threshold_backward", "masked_fill.Scalar"}, 1);
    with({"clamp_min", "clamp_max", "lerp.Scalar", "leaky_relu"}, 0.1);
    with({"lerp.Scalar"}, 0.75);
    with({"masked_fill.Scalar"}, -kInf);
    with({"round.decimals"}, 1);
    with({"div.Tensor_mode"}, "floor");
    with({"gelu", "gelu_backward"}, "tanh");
    with({"gelu"}, "unknown");
    with({"elu"}, 1.5, 2, 0.5);
    with({"softplus"}, 2, 5);
    with({"nan_to_num"}, 1.0, 2.0, -3.0);
    for (const Scalar& exponent :
         std::initializer_list<Scalar>{0, 1, 2, 3, 5, -1, -2, 0.5, -0.5, 1.75, -0.25}) {
      with({"pow.Tensor_Scalar"}, exponent);
    }
    sets.emplace_back();  // an error if they have no defaults
    return sets;
  }

  void products() {
    const bool is_batched = is({"bmm", "baddbmm"});
    if (!is_batched && !is({"mm", "addmm"})) return;
    const auto shape = [&](int64_t rows, int64_t columns) {
      return is_batched ? Ints{2, rows, columns} : Ints{rows, columns};
    };
    const auto multiply = [&](const Tensor& left, const Tensor& right) {
      if (is({"mm", "bmm"})) return add(left, right);
      add(any({right.size(-1)}), left, right);
      add(reversed(shape(left.size(-2), right.size(-1))), left, right, -2, 3);
    };
    for (const Tensor& left : layouts(shape(3, 5))) multiply(left, reversed(shape(5, 4)));
    multiply(any(shape(1, 2)), any(shape(2, 1)));
    multiply(any(shape(3, 0)), any(shape(0, 4)));
    multiply(any(shape(0, 2)), any(shape(2, 4)));
    multiply(any(shape(3, 2)), any(shape(3, 4)));
    if (is({"mm", "bmm"}) || !is_floating(dtype_)) return;
    const Tensor nans = aten("full", shape(2, 2), kNan, dtype_);
    add(nans, any(shape(2, 2)), any(shape(2, 2)), 0, 0.5);
    add(any({}), nans, any(shape(2, 2)), 0.5, 0);
    add(any({3}), any(shape(2, 2)), any(shape(2, 2)));
  }

  void reductions() {
    if (!is({"sum.dim_IntList", "mean.dim", "amax", "amin", "any.dims", "all.dims"})) return;
    for (const Tensor& x : layouts({3, 1, 5})) {
      for (const Ints& dims : {Ints{}, Ints{0}, Ints{1}, Ints{-1, 0}, Ints{3}}) {
        add(x, dims, dims.size() == 1);
      }
    }
    add(hard_rows(), Ints{1});
    add(any({}), Ints{0});
    add(any({2, 0}), Ints{0});
    add(any({2, 0}), Ints{1});
    if (is({"any.dims", "all.dims"})) add(any({2, 3}), None, true);
    if (is({"sum.dim_IntList", "mean.dim"})) add(any({2, 3}), None, false, DType::Float32);
  }

  void lines() {
    std::vector<Tensor> inputs = layouts({2, 7, 5});
    inputs.insert(inputs.end(), {hard_rows(), any({}), any({3, 0}), reversed({13, 21})});
    for (const Tensor& x : inputs) {
      for (const int64_t dim : {0, -1, 3}) {
        if (is({"max.dim", "min.dim", "_softmax"})) add(x, dim, dim == 0 && name_ != "_softmax");
        if (is({"cumsum", "_safe_softmax"})) add(x, dim);
        if (is({"_softmax_backward_data"})) add(any(sizes_of(x)), x, dim, dtype_);
        if (is({"flip"})) add(x, Ints{dim});
      }
      if (is({"_softmax"})) add(x, 0, true);
      if (is({"_safe_softmax"}) && element_size(dtype_) == 2) add(x, 0, DType::Float32);
      if (is({"flip"})) add(x, Ints{0, -1});
      for (const int64_t diagonal : {INT64_MIN / 2, -9L, -2L, 0L, 1L, 4L, 30L}) {
        if (is({"tril", "triu"})) add(x, diagonal);
      }
    }
  }

  void gathers_by(const Tensor& x, const Tensor& index) {
    if (is({"embedding"})) add(x, index);
    if (is({"index_select"})) add(x, index.numel() == 4 ? 0 : -2, index);
    if (is({"gather"})) add(x, 1, aten("view", index, Ints{index.numel(), 1}));
    if (!is({"index.Tensor"})) return;
    add(x, Indices{None, index});
    add(x, Indices{index, None, tensor_of({2, 1}, {-5, 4}, DType::Int64)});
    add(x, Indices{None, index, index});
  }

  void gathers() {
    if (!is({"embedding", "index_select", "gather", "index.Tensor"})) return;
    const Tensor grid = tensor_of({2, 3}, {2, 0, 1, 1, 2, 2}, DType::Int64);
    const Tensor turned = aten("t", grid);
    std::vector<Tensor> vectors = {int64s_of({2, 0, 2, 1}), int64s_of({}), int64s_of({0, 9}),
                                   int64s_of({-1}),         number(1),     int64s_of({1, -9})};
    vectors.push_back(tensor_of({}, {2}, DType::Int64));
    for (const Tensor& x :
         layouts(is({"index.Tensor", "index_select"}) ? Ints{3, 4, 5} : Ints{4, 3})) {
      for (const Tensor& index : vectors) gathers_by(x, index);
      if (is({"embedding"})) add(x, turned);
      if (is({"index_select"})) add(x, 2, vectors[0]);
      if (is({"index.Tensor"})) add(x, Indices{turned, grid});
      if (!is({"gather"})) continue;
      add(x, 0, turned);
      add(x, -1, grid);
      add(x, 1, tensor_of({1, 1}, {3}, DType::Int64));  // it would be an element of the next row
    }
    if (is({"gather", "index_select"})) add(any({}), 0, tensor_of({}, {0}, DType::Int64));
    if (is({"gather"})) add(any({3}), 0, number(1));
  }

  void norms() {
    if (name_.find("_norm") == std::string::npos) return;
    const Ints sizes = {2, 4, 3, 5};
    std::vector<Tensor> inputs = layouts(sizes);
    inputs.insert(inputs.end(), {channels_last(sizes), any({0, 4, 3, 5})});
    if (is({"native_layer_norm"}) && dtype_ == DType::Float32) {
      add(aten("full", Ints{2, 67}, -0x1p127, dtype_), Ints{67}, None, None, 1e-5);
    }
    for (const Tensor& x : inputs) {
      const Tensor variances = aten("exp", any({4}));
      if (is({"native_layer_norm"})) {
        add(x, Ints{3, 5}, reversed({3, 5}), any({3, 5}), 1e-5);
        add(x, Ints{5}, None, None, 0.5);
        add(x, Ints{4}, None, None, 0.5);
      } else if (is({"native_group_norm"})) {
        add(x, any({4}), with_gaps({4}), x.size(0), 4, 15, 2, 1e-5);
        add(x, None, None, x.size(0), 4, 15, 3, 1e-5);
      } else if (is({"_native_batch_norm_legit"})) {
        add(x, any({4}), None, with_gaps({4}), variances, true, 0.25, 1e-5);
        add(x, None, any({4}), any({4}), variances, false, 0.25, 1e-5);
      } else if (is({"_native_batch_norm_legit.no_stats"})) {
        add(x, any({4}), any({4}), true, 0.1, 1e-5);
      } else {
        add(x, any({4}), any({4}), any({4}), variances, 0.1, 1e-5);
        add(x, None, None, any({3}), variances, 0.1, 1e-5);
      }
    }
  }

  void attention() {
    if (!is({"scaled_dot_product_attention"})) return;
    const Tensor keys = any({2, 2, 7, 4});
    for (const Tensor& query : layouts({2, 2, 5, 4})) add(query, keys, keys, None, 0.0, true);
    add(any({9, 4}), any({3, 4}), any({3, 2}), None, 0.0, true, 0.25);
    add(any({2, 4, 5, 4}), keys, keys, any({5, 7}), 0.0, false, None, true);
    add(any({1, 2, 4}), any({1, 3, 4}), any({1, 3, 4}),
        cast(tensor_of({2, 3}, {-kInf, -kInf, -kInf, 0, -kInf, 1}), dtype_));
    add(any({2, 3}), keys, keys);
  }

  void convolutions() {
    if (!is({"convolution"})) return;
    const Ints none{0};
    const Ints one{1};
    std::vector<Tensor> images = layouts({2, 4, 7, 6});
    images.insert(images.end(), {channels_last({2, 4, 7, 6}), any({0, 4, 7, 6})});
    for (const Tensor& x : images) {
      add(x, any({6, 4, 3, 2}), any({6}), Ints{2, 1}, Ints{1, 2}, Ints{1, 2}, false, none, 1);
      add(x, reversed({4, 1, 1, 1}), None, one, none, one, false, none, 4);
      add(x, any({4, 3, 2, 3}), with_gaps({6}), Ints{3, 2}, Ints{2, 0}, Ints{1, 2}, true, one, 2);
    }
    add(any({1, 2, 9}), any({4, 1, 3}), None, Ints{4}, one, one, false, none, 2);
    add(any({1, 2, 3, 4, 3}), any({3, 2, 2, 3, 1}), any({3}), one, one, one, false, none, 1);
    add(any({1, 2, 2, 3, 2}), any({2, 1, 2, 1, 2}), None, Ints{2}, none, one, true, none, 1);
    add(any({1, 3, 4}), any({1, 2, 3}), None, one, none, one, false, none, 1);
    if (dtype_ != DType::Float32) return;
    // The infinity must not reach the places between those of its tap.
    add(any({1, 1, 3}), tensor_of({1, 1, 2}, {1, kInf}), None, Ints{3}, none, one, true, none, 1);
    // Its windows take several slabs.
    add(any({2, 1, 4500}), aten("div.Scalar", any({1, 1, 1500}), 64), None, one, none, one, false,
        none, 1);
  }

  void poolings() {
    if (name_.find("_pool") == std::string::npos) return;
    const bool is_volume = name_.find("3d") != std::string::npos;
    const Ints sizes = is_volume ? Ints{2, 2, 4, 5, 6} : Ints{2, 3, 7, 6};
    std::vector<Tensor> inputs = layouts(sizes);
    inputs.push_back(any(Ints(sizes.begin() + 1, sizes.end())));
    if (!is_volume) {
      inputs.insert(inputs.end(),
                    {channels_last(sizes), any({0, 3, 7, 6}), aten("unsqueeze", hard_rows(), 0)});
    }
    for (const Tensor& x : inputs) {
      if (name_.starts_with("max")) {
        add(x, Ints{3}, Ints{2}, Ints{1});
        add(x, Ints{2}, Ints{3}, Ints{0}, Ints{2}, true);
        add(x, Ints{1});
        add(x, Ints{2}, Ints{2}, Ints{2});
      } else if (name_.starts_with("avg")) {
        add(x, Ints{3}, Ints{2}, Ints{1}, true, true);
        add(x, Ints{3}, Ints{2}, Ints{1}, true, false);
        add(x, Ints{2}, Ints{}, Ints{0}, false, true, 5);
      } else {
        add(x, is_volume ? Ints{2, 3, 7} : Ints{3, 2});
        add(x, Ints(is_volume ? 3 : 2, 1));
      }
    }
  }

  const Runtime& runtime_;
  std::string name_;
  DType dtype_;
  std::minstd_rand random_;
  std::vector<Arguments> all_;
};

}  // namespace

std::vector<Arguments> pointwise_cases(const Runtime& runtime, const std::string& name,
                                       DType dtype) {
  return Cases(runtime, name, dtype).pointwise();
}

std::vector<Arguments> other_cases(const Runtime& runtime, const std::string& name, DType dtype) {
  return Cases(runtime, name, dtype).others();
}

}  // namespace opyard::test
