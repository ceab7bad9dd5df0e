#include "tests/plugins/aten/gradients/cases.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace opyard::test {
namespace {

using Cases = std::map<std::string, std::vector<Case>>;
using Shapes = std::vector<Ints>;

const Shapes kShapes = {{}, {0}, {5}, {2, 0, 3}, {1, 3}, {2, 3, 2}};
const std::vector<Shapes> kPairs = {{{}, {}},         {{2, 3}, {2, 3}}, {{2, 3}, {3}},
                                    {{}, {2, 2}},     {{4}, {}},        {{2, 1, 3}, {4, 1}},
                                    {{1}, {1, 1, 1}}, {{0, 3}, {1, 3}}, {{1}, {2, 0}}};

Tensor call_boxed(const Operator& op, const Tensors& inputs, const std::vector<oy_value>& rest) {
  std::vector<oy_value> arguments;
  for (const Tensor& input : inputs) arguments.push_back(oy_value_tensor(input.get()));
  arguments.insert(arguments.end(), rest.begin(), rest.end());
  oy_value result{};
  check(op.get()->host->call(op.get(), arguments.data(), arguments.size(), &result, 1));
  return Tensor::adopt(result.as_tensor);
}

// The operator takes the inputs, and then `rest`.
template <class... Rest>
Case& add(Cases& cases, const std::string& op, Shapes shapes, const Rest&... rest) {
  const auto run = [=](const RuntimeRef& runtime, Tensors inputs) {
    // A leaf cannot be written to.
    if (op.find("_.") != std::string::npos || op.ends_with('_')) {
      inputs[0] = runtime.op("aten::clone")(inputs[0]);
    }
    [[maybe_unused]] detail::Scratch scratch;
    return call_boxed(runtime.op("aten::" + op), inputs, {detail::lend(rest, scratch)...});
  };
  return cases[op].emplace_back(Case{std::move(shapes), run});
}

void add_pointwise(Cases& cases) {
  for (const Shapes& pair : kPairs) {
    for (const char* op : {"add.Tensor", "sub.Tensor", "mul.Tensor", "div.Tensor"}) {
      add(cases, op, pair).mixes_dtypes = true;
    }
    add(cases, "add.Tensor", pair, -2.5);
    add(cases, "sub.Tensor", pair, 3);
    add(cases, "div.Tensor_mode", pair, None).mixes_dtypes = true;
    for (const char* mode : {"floor", "trunc"}) add(cases, "div.Tensor_mode", pair, mode);
  }
  for (const Ints& shape : kShapes) {
    for (const char* op : {"neg", "relu", "exp", "gelu"}) add(cases, op, {shape});
    add(cases, "gelu", {shape}, "tanh");
    for (const char* op : {"add.Scalar", "sub.Scalar"}) add(cases, op, {shape}, 1.5, 2);
    for (const char* op : {"mul.Scalar", "div.Scalar"}) {
      add(cases, op, {shape}, -1.5);
      add(cases, op, {shape}, 1);
    }
    add(cases, "div.Scalar_mode", {shape}, 0.75, None);
    for (const char* mode : {"floor", "trunc"}) add(cases, "div.Scalar_mode", {shape}, 0.75, mode);
  }
}

void add_reductions(Cases& cases) {
  for (const Ints& shape : kShapes) {
    add(cases, "sum", {shape});
    add(cases, "sum", {shape}, DType::Float32);
    for (const bool keepdim : {false, true}) {
      add(cases, "sum.dim_IntList", {shape}, None, keepdim);
      for (const Ints& dims : Shapes{{}, {0}, {-1}}) {
        add(cases, "sum.dim_IntList", {shape}, dims, keepdim);
      }
    }
    for (const int dim : {0, -1}) {
      add(cases, "_softmax", {shape}, dim, false);
      add(cases, "softmax.int", {shape}, dim, DType::Float64);
    }
  }
  // Equal sizes, so that a dimension put back in the wrong place still fits.
  for (const Ints& dims : Shapes{{1}, {2, 0}, {-1, 1}, {0, 1, 2}}) {
    add(cases, "sum.dim_IntList", {{2, 2, 2}}, dims, false, DType::Float32);
  }
  add(cases, "_softmax", {{3, 3, 3}}, 1, false);
}

void add_matrix(Cases& cases) {
  for (const Ints& sizes :
       Shapes{{2, 3, 4}, {3, 3, 3}, {1, 1, 1}, {0, 2, 3}, {2, 0, 3}, {2, 3, 0}}) {
    const int64_t m = sizes[0];
    const int64_t k = sizes[1];
    const int64_t n = sizes[2];
    add(cases, "mm", {{m, k}, {k, n}});
    for (const int64_t batch : {0, 2}) add(cases, "bmm", {{batch, m, k}, {batch, k, n}});
    for (const Ints& addend : Shapes{{}, {n}, {m, 1}, {m, n}}) {
      add(cases, "addmm", {addend, {m, k}, {k, n}}, 0.5, -2);
    }
    add(cases, "addmm", {{n}, {m, k}, {k, n}});
    add(cases, "addmm", {{n}, {m, k}, {k, n}}, 0, 1);
    add(cases, "linear", {{m, k}, {n, k}});
    add(cases, "linear", {{m, k}, {n, k}, {n}});
  }
  for (const Shapes& pair : std::vector<Shapes>{{{3}, {3}},
                                                {{3}, {3, 2}},
                                                {{2, 3}, {3}},
                                                {{2, 3}, {3, 2}},
                                                {{2, 2, 3}, {3, 2}},
                                                {{3}, {2, 3, 2}},
                                                {{2, 1, 2, 3}, {2, 3, 2}},
                                                {{0, 2, 3}, {1, 3, 2}}}) {
    add(cases, "matmul", pair);
  }
  add(cases, "linear", {{3}, {3}, {}});
  add(cases, "linear", {{2, 2, 3}, {4, 3}, {4}});
  add(cases, "linear", {{2, 2, 3}, {4, 3}, {2, 4}});
}

void add_views(Cases& cases) {
  for (const Ints& shape : kShapes) {
    for (const char* op : {"alias", "squeeze"}) add(cases, op, {shape});
    for (const int dim : {0, -1}) {
      for (const char* op : {"squeeze.dim", "unsqueeze"}) add(cases, op, {shape}, dim);
    }
    add(cases, "squeeze.dims", {shape}, Ints{0});
    add(cases, "transpose.int", {shape}, 0, -1);
    for (const char* op : {"view", "_unsafe_view"}) {
      add(cases, op, {shape}, Ints{1, -1}).takes_any_strides = false;
    }
    add(cases, "reshape", {shape}, Ints{-1, 1});
    Ints larger = shape;
    larger.insert(larger.begin(), 2);
    add(cases, "expand", {shape}, larger);
  }
  add(cases, "squeeze.dims", {{1, 2, 1, 1}}, Ints{-1, 0, 1});
  for (const Ints& shape : Shapes{{}, {3}, {0, 2}, {3, 3}, {2, 3}}) add(cases, "t", {shape});
  add(cases, "permute", {{}}, Ints{});
  for (const Ints& shape : Shapes{{2, 2, 2}, {2, 0, 3}, {2, 3, 4}}) {
    add(cases, "permute", {shape}, Ints{1, -1, 0});
    add(cases, "select.int", {shape}, 0, 1);
    add(cases, "select.int", {shape}, -1, -2);
    add(cases, "slice.Tensor", {shape});
    add(cases, "slice.Tensor", {shape}, -1, 1, None, 2);
    add(cases, "slice.Tensor", {shape}, 1, None, -1);
    add(cases, "slice.Tensor", {shape}, 2, -100, INT64_MAX, 3);
    add(cases, "slice.Tensor", {shape}, 0, 2, 1);
  }
  add(cases, "select.int", {{3}}, 0, 2);
  for (const Ints& sizes : Shapes{{2, -1, 4}, {3, 0}, {1, 1, 3, 1}}) {
    add(cases, "expand", {{3, 1}}, sizes);
  }
}

void add_strided(Cases& cases) {
  struct View {
    Ints sizes;
    Ints strides;
    std::optional<int64_t> offset;
  };
  // The input is a view too, so that it can have an offset, gaps and overlaps.
  const auto add_view = [&](const View& input, const View& view) {
    const auto run = [=](const RuntimeRef& runtime, const Tensors& inputs) {
      const Operator as_strided = runtime.op("aten::as_strided");
      return as_strided(as_strided(inputs[0], input.sizes, input.strides, input.offset), view.sizes,
                        view.strides, view.offset);
    };
    cases["as_strided"].push_back({{{4, 6}}, run, false});
  };
  for (const View& view : std::vector<View>{{{}, {}, 7},
                                            {{0, 2}, {1, 1}, 20},
                                            {{2, 3}, {1, 2}, None},
                                            {{2, 1, 3}, {8, 100, 2}, 5},
                                            {{6, 3}, {1, 1}, 4},
                                            {{3, 2}, {2, 3}, 4},
                                            {{2, 3, 2}, {0, 1, 0}, 9},
                                            {{2, 2, 3, 2}, {6, 1, 1, 6}, 4}}) {
    add_view({{24}, {1}, 0}, view);
    add_view({{4, 5}, {1, 4}, 3}, view);
    add_view({{2, 20}, {0, 1}, 2}, view);
    add_view({{8, 6}, {2, 1}, 3}, view);
  }
  add_view({{3, 3}, {8, 2}, 1}, {{2, 2}, {2, 8}, 3});
  add_view({{3, 3}, {8, 2}, 1}, {{2, 2, 2}, {2, 2, 8}, None});
  add_view({{}, {}, 5}, {{3}, {0}, None});
}

void add_copies(Cases& cases) {
  for (const Ints& shape : kShapes) {
    for (const char* op : {"clone", "contiguous", "_to_copy", "zero_"}) add(cases, op, {shape});
    add(cases, "fill_.Scalar", {shape}, 3);
    for (const char* op : {"_to_copy", "to.dtype", "to.dtype_layout"}) {
      add(cases, op, {shape}, DType::Float32);
    }
    const auto to_own_device = [](const RuntimeRef& runtime, const Tensors& inputs) {
      return runtime.op("aten::to.device")(inputs[0], inputs[0].device(), DType::Float32);
    };
    cases["to.device"].push_back({{shape}, to_own_device});
    for (const Ints& source : {shape, Ints{}}) {
      add(cases, "copy_", {shape, source}).mixes_dtypes = true;
    }
  }
  add(cases, "copy_", {{2, 3, 2}, {3, 1}}).mixes_dtypes = true;
  add(cases, "clone", {{1, 2, 2, 3}}, MemoryFormat::ChannelsLast);

  const auto add_cat = [&](int64_t dim, Shapes shapes) {
    const auto run = [dim](const RuntimeRef& runtime, const Tensors& inputs) {
      return runtime.op("aten::cat")(inputs, dim);
    };
    cases["cat"].push_back({std::move(shapes), run, true, true});
  };
  add_cat(0, {{3}});
  add_cat(0, {{2, 3}, {2, 3}, {1, 3}});
  add_cat(-1, {{2, 1}, {2, 0}, {2, 3}});
  add_cat(1, {{0}, {2, 2}, {0}, {2, 1}});
  add_cat(5, {{0}, {0}});
  add_cat(1, {{0, 2}, {0, 3}});
}

}  // namespace

const Cases& gradient_cases() {
  static const Cases kCases = [] {
    Cases cases;
    for (const auto add_family :
         {add_pointwise, add_reductions, add_matrix, add_views, add_strided, add_copies}) {
      add_family(cases);
    }
    return cases;
  }();
  return kCases;
}

std::vector<std::string> operators_with_cases() {
  std::vector<std::string> names;
  for (const auto& [name, cases] : gradient_cases()) names.push_back(name);
  return names;
}

std::string test_name(std::string op) {
  std::ranges::replace(op, '.', '_');
  return op;
}

std::string describe(const Case& each) {
  std::string text = "inputs of shape";
  for (const Ints& shape : each.shapes) text += ' ' + to_string(IntList(shape));
  return text;
}

Values smooth_values(const Ints& sizes, uint32_t seed) {
  std::mt19937 random(seed);
  Values values(std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies()));
  for (double& value : values) {
    const auto sixty_fourths = static_cast<double>(33 + (random() % 48 * 2) - (seed % 2));
    value = sixty_fourths / (random() % 2 == 0 ? 64 : -64);
  }
  return values;
}

Tensors leaves_of(const Case& each, DType dtype) {
  Tensors leaves;
  for (const Ints& shape : each.shapes) {
    leaves.push_back(require_grad(tensor_of(shape, smooth_values(shape, leaves.size()), dtype)));
  }
  return leaves;
}

Tensor weights_for(const Tensor& output) {
  return tensor_of(sizes_of(output), smooth_values(sizes_of(output), 99), output.dtype());
}

}  // namespace opyard::test
