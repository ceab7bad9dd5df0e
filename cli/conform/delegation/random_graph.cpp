#include "cli/conform/delegation/random_graph.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <random>

#include "cli/conform/delegation/program_builder.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {
namespace {

// Each value that others are made from has the shape [rows, columns, kWidth].
constexpr int64_t kWidth = 8;
constexpr int64_t kMostSize = 9;
constexpr int64_t kTableRows = 11;
constexpr size_t kMostSteps = 14;

using Random = std::mt19937_64;
using Ints = std::vector<int64_t>;
using SymInts = std::vector<SymInt>;

Tensor random_tensor(Random& random, IntList sizes, DType dtype, float scale = 1) {
  Tensor tensor = empty(&core::kHost, sizes, dtype);
  std::normal_distribution<float> normal(0, scale);
  if (dtype == DType::Float32) {
    std::ranges::generate(tensor.mutable_values<float>(), [&] { return normal(random); });
  } else {
    std::ranges::generate(tensor.mutable_values<int64_t>(), [&] { return random() % kTableRows; });
  }
  return tensor;
}

class Generator {
 public:
  Generator(core::Runtime& runtime, Device device, uint64_t seed)
      : random_(seed), call_(runtime, device, fmt::format("graph {}", seed)) {
    const bool varies = seed % 2 == 1;
    rows_ = varies ? call_.symbol("rows", 2, kMostSize) : SymInt(2 + pick(3));
    columns_ = varies ? call_.symbol("columns", 3, kMostSize) : SymInt(2 + pick(5));
    for (int64_t i = 1 + pick(2); i > 0; --i) pool_.push_back(call_.input(shape(), DType::Float32));
    first_ = pool_[0];
  }

  core::graph::Program run(const std::set<std::string>& preferred) {
    const std::vector<Step> all = steps();
    std::vector<Step> favourites;
    std::ranges::copy_if(all, std::back_inserter(favourites), [&](const Step& step) {
      return step.op.empty() || preferred.contains("aten::" + step.op);
    });
    for (int64_t count = 2 + pick(kMostSteps); count > 0; --count) {
      const std::vector<Step>& choices = pick(5) > 0 ? favourites : all;
      pool_.push_back(choices[pick(choices.size())].make(any()));
    }
    std::vector<Tensor> outputs = {pool_.back()};
    for (int64_t i = pick(3); i > 0; --i) outputs.push_back(any());
    if (pick(4) == 0) outputs.push_back(call_("transpose.int", any(), 0, 2));
    return call_.finish(outputs);
  }

 private:
  struct Step {
    std::string op;  // the one that it is mainly about; empty if a delegate needs no certain one
    std::function<Tensor(const Tensor&)> make;
  };

  int64_t pick(size_t count) { return static_cast<int64_t>(random_() % count); }
  SymInts shape() const { return {rows_, columns_, kWidth}; }
  // The later ones are the likelier, so that chains grow long.
  Tensor any() { return pool_[std::max(pick(pool_.size()), pick(pool_.size()))]; }

  Tensor weight(const Ints& sizes, float scale = 0.3F) {
    if (sizes != Ints{kWidth, kWidth})
      return call_.weight(random_tensor(random_, sizes, DType::Float32, scale));
    if (!shared_.defined() || pick(2) == 0)
      shared_ = call_.weight(random_tensor(random_, sizes, DType::Float32, scale));
    return shared_;
  }
  Tensor as_rows(const Tensor& x) { return call_("reshape", x, Ints{-1, kWidth}); }
  Tensor reshaped(const Tensor& x) { return call_("reshape", x, shape()); }
  Tensor indices() {
    if (!indices_.defined()) indices_ = call_.input({rows_, columns_}, DType::Int64);
    return indices_;
  }

  // As a key/value cache is: written in part, and then read whole.
  Tensor through_state(const Tensor& x) {
    const Tensor state =
        call_.weight(random_tensor(random_, Ints{kTableRows, kWidth}, DType::Float32));
    const Tensor row = call_("select.int", call_("select.int", x, 0, 0), 0, 0);
    const Tensor place = call_("slice.Tensor", call_("select.int", indices(), 0, 0), 0, 0, 1);
    const Tensor now = pick(2) == 0
                           ? call_("index_copy_", state, 0, place, call_("unsqueeze", row, 0))
                           : call_("add_.Tensor", state, row);
    return call_("add.Tensor", x, call_("mean.dim", now, Ints{0}));
  }

  // Half of a tensor is changed through a view, after the whole has been read.
  Tensor through_write(const Tensor& x) {
    const Tensor own = call_("mul.Tensor", x, weight({kWidth}, 1));
    const Tensor half = call_("slice.Tensor", own, 2, 0, kWidth / 2);
    const Tensor before = call_("relu", own);
    call_("add_.Tensor", half, weight({kWidth / 2}, 1));
    return call_("sub.Tensor", own, before);
  }

  // Compilers fuse this whole, and work through wide heads in blocks. Sizes that happen to be equal
  // can mislead them.
  Tensor through_heads(const Tensor& x) {
    const int64_t heads = columns_.is_symbolic() || pick(2) == 0 ? 2 + pick(2) : columns_.get();
    const int64_t width = pick(2) == 0 ? 16 : 128;
    const Tensor bounded = call_("tanh", x);
    const auto projected = [&] {
      const Tensor all = call_("linear", bounded, weight({heads * width, kWidth}));
      return call_("transpose.int", call_("view", all, SymInts{rows_, columns_, heads, width}), 1,
                   2);
    };
    const std::array parts = {projected(), projected(), projected()};
    std::optional<Tensor> mask;
    if (pick(2) == 0)
      mask = call_("unsqueeze", call_("bmm", bounded, call_("transpose.int", bounded, 1, 2)), 1);
    const Tensor mixed = call_("scaled_dot_product_attention", parts[0], parts[1], parts[2], mask);
    const Tensor joined = call_("flatten.using_ints", call_("transpose.int", mixed, 1, 2), 2);
    return call_("linear", joined, weight({kWidth, heads * width}, 0.05F));
  }

  std::vector<Step> steps() {
    const auto number = [](double value) { return wrap_number(&core::kHost, Scalar(value)); };
    const Tensor half = number(0.5);
    std::vector<Step> all = {
        {"add.Tensor",
         [=, this](auto& x) { return call_("mul.Tensor", call_("add.Tensor", x, any()), half); }},
        {"add.Tensor", [this](auto& x) { return call_("add.Tensor", x, weight({kWidth})); }},
        {"sub.Tensor", [this](auto& x) { return call_("sub.Tensor", weight({1, kWidth}), x); }},
        {"mul.Tensor", [this](auto& x) { return call_("mul.Tensor", x, call_("tanh", any())); }},
        {"div.Tensor",
         [=, this](auto& x) {
           return call_("div.Tensor", x, call_("add.Tensor", call_("abs", any()), half));
         }},
        // A compiler that fuses it into the sum must keep the constant on the left.
        {"div.Tensor",
         [=, this](auto& x) {
           const Tensor sizes = call_("add.Tensor", call_("abs", any()), half);
           const Tensor sums = call_("sum.dim_IntList", sizes, Ints{2}, true);
           return call_("add.Tensor", x, call_("div.Tensor", weight({}, 1), sums));
         }},
        {"",
         [this](auto& x) {
           return call_("linear", x, weight({kWidth, kWidth}), weight({kWidth}));
         }},
        {"mm",
         [this](auto& x) {
           return reshaped(call_("mm", as_rows(x), call_("t", weight({kWidth, kWidth}))));
         }},
        {"addmm",
         [this](auto& x) {
           return reshaped(call_("addmm", weight({kWidth}), as_rows(x), weight({kWidth, kWidth})));
         }},
        {"bmm",
         [this](auto& x) {
           const Tensor scores =
               call_("bmm", call_("tanh", x), call_("transpose.int", call_("tanh", any()), 1, 2));
           return call_("bmm", call_("_softmax", scores, -1, false), x);
         }},
        {"scaled_dot_product_attention",
         [this](auto& x) {
           const Tensor query = call_("tanh", x);
           return call_("scaled_dot_product_attention", query, query, any(), std::nullopt, 0.0,
                        pick(2) == 0);
         }},
        {"scaled_dot_product_attention", [this](auto& x) { return through_heads(x); }},
        {"layer_norm",
         [this](auto& x) {
           return call_("layer_norm", x, Ints{kWidth}, weight({kWidth}, 1), weight({kWidth}), 0.1);
         }},
        {"mean.dim",
         [this](auto& x) {
           return call_("sub.Tensor", x, call_("mean.dim", any(), Ints{pick(3)}, true));
         }},
        {"conv1d",
         [this](auto& x) {
           const Tensor y =
               call_("conv1d", call_("transpose.int", x, 1, 2), weight({kWidth, kWidth, 3}, 0.2F),
                     weight({kWidth}), Ints{1}, Ints{1});
           return call_("permute", y, Ints{0, 2, 1});
         }},
        {"cat",
         [this](auto& x) {
           return call_("cat",
                        std::vector{call_("split.Tensor", x, kWidth / 2, 2),
                                    call_("slice.Tensor", any(), 2, 0, kWidth, 2)},
                        2);
         }},
        {"embedding",
         [this](auto& x) {
           return call_("add.Tensor", x,
                        call_("embedding", weight({kTableRows, kWidth}), indices()));
         }},
        {"where.self",
         [this](auto& x) { return call_("where.self", call_("gt.Scalar", first_, 0), x, any()); }},
        {"arange",
         [this](auto& x) {
           const Tensor places = call_.arange(columns_);
           return call_("add.Tensor", x, call_("unsqueeze", call_("sin", places), 1));
         }},
        {"", [this](auto& x) { return reshaped(call_("transpose.int", x, 0, 1)); }},
        {"",
         [this](auto& x) { return call_("expand", call_("slice.Tensor", x, 2, 3, 4), shape()); }},
        {"", [this](auto& x) { return call_("clone", x); }},
        {"", [this](auto& x) { return through_state(x); }},
        {"", [this](auto& x) { return through_write(x); }},
    };
    for (const char* op : {"relu", "neg", "abs", "tanh", "sigmoid", "gelu", "silu"}) {
      all.push_back({op, [this, op](auto& x) { return call_(op, x); }});
      // A compiler may put the result in its argument's memory, although that is read again.
      all.push_back({op, [=, this](auto& x) {
                       const Tensor own = call_("mul.Tensor", x, half);
                       return call_("add.Tensor", call_(op, own), own);
                     }});
    }
    return all;
  }

  Random random_;
  ProgramBuilder call_;
  SymInt rows_;
  SymInt columns_;
  std::vector<Tensor> pool_;
  Tensor first_;
  Tensor indices_;
  Tensor shared_;  // a matrix that several nodes read
};

}  // namespace

core::graph::Program make_random_graph(core::Runtime& runtime, Device device, uint64_t seed,
                                       const std::set<std::string>& preferred) {
  return Generator(runtime, device, seed).run(preferred);
}

std::vector<Tensor> inputs_for_random_graph(const core::graph::Program& program, uint64_t seed,
                                            size_t run) {
  // Sizes come again, so that what was compiled for them is used again.
  constexpr std::array<std::array<int64_t, 2>, 4> kSizes = {{{2, 3}, {5, 2}, {1, 7}, {2, 3}}};
  Random random((seed * kSizes.size() * 2) + run);
  std::vector<Tensor> inputs;
  for (const core::graph::Input& input : program.inputs) {
    Ints sizes = input.example_sizes;
    if (!program.ranges.empty()) std::ranges::copy(kSizes.at(run % kSizes.size()), sizes.begin());
    inputs.push_back(random_tensor(random, sizes, program.graph.values[input.operand.value].dtype));
  }
  return inputs;
}

}  // namespace opyard::cli::conform
