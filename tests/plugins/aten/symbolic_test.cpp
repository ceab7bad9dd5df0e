// The built-in operators on fake tensors whose sizes are symbols.
#include <opyard/abstract.hpp>
#include <set>
#include <sstream>

#include "tests/plugins/aten/fixture.hpp"
#include "tests/plugins/formula.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Shape = std::vector<SymInt>;

// Calls operators with sizes n and m, which are symbols or numbers, and keeps every result.
class Tour {
 public:
  struct Step {
    std::string op;
    Tensor result;
  };

  Tour(RuntimeRef runtime, Device device, SymInt n, SymInt m)
      : runtime_(runtime), device_(device), n(n), m(m) {
    factories();
    const Tensor plain = empty({n, 4, m});
    const Tensor permuted = run("permute", empty({m, n, 4}), Ints{1, 2, 0});
    const Tensor gaps = run("slice.Tensor", empty({n, 4, 2 * m}), 2, 0, None, 2);
    const Tensor expanded = run("expand", empty({4, 1}), Shape{n, -1, m});
    const Tensor offset = run("select.int", empty({2, n, 4, m}), 0, 1);
    for (const Tensor& x : {plain, permuted, gaps, expanded, offset}) {
      pointwise(x);
      along_dimensions(x);
      copies(x);
      views(x);
      matrices(x);
      indexing(x);
    }
    writes(permuted);
    reshapes();
    channels_last();
  }

  std::vector<Step> steps;

 private:
  template <class... Args>
  Tensor run(const std::string& op, const Args&... args) {
    return steps.emplace_back(Step{op, runtime_.op("aten::" + op)(args...)}).result;
  }
  Tensor empty(const Shape& sizes) {
    return run("empty.memory_format", sizes, Float32, None, device_);
  }

  void factories() {
    for (const char* op : {"zeros", "ones"}) run(op, Shape{n, m + 1}, None, None, device_);
    run("full", Shape{n + m, 2}, 7, None, None, device_);
    run("empty_strided", Shape{n, m}, Shape{1, n + 1}, None, None, device_);
    run("scalar_tensor", 2, None, None, device_);
    run("arange", 3, None, None, device_);
    run("arange.start", 1, 3, None, None, device_);
    run("arange.start_step", 1, 9, 2, None, None, device_);
  }

  void pointwise(const Tensor& x) {
    for (const char* op : {"neg", "relu", "exp", "gelu"}) run(op, x);
    for (const std::string op : {"add", "sub", "mul", "div"}) {
      run(op + ".Scalar", x, 2);
      run(op + ".Tensor", x, x);
    }
    for (const Shape& sizes : {Shape{}, {1}, {m}, {4, 1}, {n, 1, 1}, {n, 4, m}, {2, 1, 1, m}}) {
      run("add.Tensor", x, empty(sizes));
      run("mul.Tensor", empty(sizes), x);
    }
    run("exp", run("to.dtype", x, Int8));
    run("div.Tensor_mode", x, x, "floor");
    run("div.Scalar_mode", x, 2, "trunc");
    run("threshold_backward", empty({n, 4, m}), x, 0);
    run("gelu_backward", x, x);
  }

  void along_dimensions(const Tensor& x) {
    run("sum", x);
    for (const int64_t dim : {0, 1, -1}) {
      run("sum.dim_IntList", x, Ints{dim}, dim == 0);
      run("softmax.int", x, dim, Float64);
      run("_softmax_backward_data", x, run("_softmax", x, dim, false), dim, Float32);
    }
  }

  void copies(const Tensor& x) {
    for (const char* op : {"clone", "contiguous", "_to_copy", "to.dtype_layout", "empty_like",
                           "zeros_like", "ones_like"}) {
      run(op, x);
    }
    run("full_like", x, 3);
    run("to.device", x, device_, Float16);
  }

  void writes(const Tensor& x) {
    run("copy_", x, empty({n, 1, m}));
    run("fill_.Scalar", x, 1);
    run("zero_", x);
  }

  void views(const Tensor& x) {
    for (const char* op : {"alias", "detach"}) run(op, x);
    run("transpose.int", x, 0, -1);
    run("t", run("select.int", x, 1, -1));
    run("squeeze.dim", run("unsqueeze", x, 2), 2);
    run("squeeze.dims", run("unsqueeze", x, 0), Ints{0, 2});
    run("squeeze", empty({1, n + 2}));
    run("expand", x, Shape{m, n, 4, -1});
    run("as_strided", empty({n + 1, m}), Shape{m, n}, Shape{1, m}, m);
    run("select.int", empty({n + 1, m}), 0, n);
    run("select.int", empty({n + 1, m}), 0, -1);
    const std::vector<std::optional<SymInt>> bounds = {None, 0, 2, -1, -3, m, INT64_MAX, INT64_MIN};
    for (const auto& start : bounds) {
      for (const auto& end : bounds) run("slice.Tensor", x, 0, start, end, 1);
      run("relu", run("slice.Tensor", x, -1, start, None, 3));
    }
    run("add.Tensor", run("slice.Tensor", x, 0, 1, -1), run("slice.Tensor", x, 0, 2));
    for (const Shape& sizes : {Shape{-1}, {4 * n, m}, {n, 2, 2, m}, {-1, 2}, {m, 1, 4, n}}) {
      run("reshape", x, sizes);
    }
  }

  void reshapes() {
    const Tensor x = empty({n + 1, 4, m});
    for (const char* op : {"view", "_unsafe_view"}) {
      for (const Shape& sizes : {Shape{-1}, {n + 1, -1}, {-1, 4}, {2, -1, 1}, {m, 4 * n + 4}}) {
        run(op, x, sizes);
      }
    }
    const SymInt at_most_one = sym_min(m, 1);
    run("view", run("view", empty({at_most_one * m}), Shape{at_most_one, m}), Ints{-1});
    run("view", run("empty_strided", Shape{at_most_one, m}, Ints{0, 1}, None, None, device_),
        Ints{-1});
    run("view", run("transpose.int", x, 0, 2), Shape{m, 2, 2, n + 1});
  }

  void channels_last() {
    const Tensor x = run("contiguous", empty({2, n + 1, m, 3}), MemoryFormat::ChannelsLast);
    run("add.Tensor", x, x);
    run("mul.Tensor", x, empty({n + 1, 1, 1}));
    run("cat", Tensors{x, x}, 1);
    run("to.dtype_layout", x, None, None, None, None, false, false, MemoryFormat::ChannelsLast);
  }

  void matrices(const Tensor& x) {
    const Tensor rows = run("select.int", x, 1, 0);
    run("mm", rows, run("t", rows));
    run("addmm", empty({3}), rows, empty({m, 3}));
    run("bmm", x, run("transpose.int", x, 1, 2));
    for (const Shape& sizes : {Shape{m}, {m, n}, {1, m, 2}, {n, m, 2}, {3, 1, m, n}}) {
      run("matmul", x, empty(sizes));
    }
    run("linear", x, empty({5, m}));
    run("linear", x, empty({n, m}), empty({n}));
  }

  void indexing(const Tensor& x) {
    run("cat", Tensors{x, empty({m, 4, m}), empty({0})});
    run("cat", Tensors{x, x}, -1);
    run("cat", Tensors{empty({n}), empty({m})});
    run("slice_backward", run("slice.Tensor", x, 0, 1, 9, 2), x.sym_sizes(), 0, 1, 9, 2);
    run("select_backward", x, Shape{n, 4, m + 1, m}, 2, -1);
  }

  RuntimeRef runtime_;
  Device device_;
  SymInt n;
  SymInt m;
};

Ints values_at(SymIntList sizes, const Bindings& bindings) {
  Ints values;
  for (const SymInt size : sizes) values.push_back(value_of_formula(to_string(size), bindings));
  return values;
}

class Symbolic : public Operators {
 protected:
  // Of shape [u0, 2], [u1, 2] and so on, each with at most 20 rows.
  Tensor rows() { return aten("nonzero", mode.empty({4, 5}, Float32, cuda)); }
  Tensor ones(Sizes sizes) { return mode.empty(sizes, Int64, cuda); }

  FakeMode mode{runtime};
  Device cuda = runtime.device("cuda");
};

class SymbolicTour : public Symbolic,
                     public testing::WithParamInterface<std::tuple<const char*, int64_t>> {};
INSTANTIATE_TEST_SUITE_P(, SymbolicTour,
                         testing::Values(std::tuple("cpu", OY_UNBOUNDED), std::tuple("cuda", 50)),
                         [](const auto& info) { return std::get<0>(info.param); });

TEST_P(SymbolicTour, GivesWhatMetaGivesForEachValue) {
  const Device device = runtime.device(std::get<0>(GetParam()));
  const int64_t most = std::get<1>(GetParam());
  const Tour fake = [&] {
    const auto scope = mode.enter();
    return Tour(runtime, device, mode.symbol("n", 0, most), mode.symbol("m", 0, most));
  }();
  for (const Ints& values : {Ints{0, 0}, {0, 3}, {3, 0}, {1, 1}, {1, 2}, {2, 1}, {9, 7}, {7, 12}}) {
    const Bindings bindings = {{"n", values[0]}, {"m", values[1]}};
    const Tour meta(runtime, Device::meta(), values[0], values[1]);
    for (size_t i = 0; i < fake.steps.size(); ++i) {
      const Tensor& actual = fake.steps[i].result;
      const Tensor& expected = meta.steps[i].result;
      SCOPED_TRACE(testing::Message()
                   << "step " << i << ", " << fake.steps[i].op << ", at " << to_string(values)
                   << ": " << to_string(actual.sym_sizes()) << to_string(actual.sym_strides()));
      ASSERT_TRUE(actual.is_fake());
      ASSERT_EQ(actual.device(), device);
      ASSERT_EQ(actual.dtype(), expected.dtype());
      ASSERT_EQ(values_at(actual.sym_sizes(), bindings), sizes_of(expected));
      // Sizes of 0 and 1 leave the layout open.
      if (std::min(values[0], values[1]) < 2 || expected.numel() == 0) continue;
      const Ints strides = values_at(actual.sym_strides(), bindings);
      for (int64_t dim = 0; dim < expected.dim(); ++dim) {
        ASSERT_TRUE(expected.size(dim) == 1 || strides[dim] == expected.stride(dim))
            << layout_of(expected);
      }
      ASSERT_EQ(value_of_formula(to_string(actual.sym_storage_offset()), bindings),
                expected.storage_offset());
    }
  }
}

TEST_F(Symbolic, TheTourTakesInEveryBasicOperatorThatNeedsNoData) {
  std::set<std::string> tried;
  for (const auto& step : Tour(runtime, Device::meta(), 2, 3).steps) tried.insert(step.op);
  std::istringstream basic(
      "_softmax _softmax_backward_data _to_copy _unsafe_view addmm alias arange arange.start "
      "arange.start_step as_strided bmm cat clone contiguous copy_ detach empty.memory_format "
      "empty_like empty_strided expand fill_.Scalar full full_like linear matmul mm ones "
      "ones_like permute reshape scalar_tensor select.int select_backward slice.Tensor "
      "slice_backward softmax.int squeeze squeeze.dim squeeze.dims sum sum.dim_IntList t "
      "to.device to.dtype to.dtype_layout transpose.int unsqueeze view zero_ zeros zeros_like");
  for (std::string name; basic >> name;) EXPECT_TRUE(tried.contains(name)) << name;
}

TEST_F(Symbolic, CatOfTwoNonzerosAddsTheirSizes) {
  const Tensor first = rows();
  EXPECT_EQ(to_string(first.sym_sizes()), "[u0, 2]");
  EXPECT_EQ(to_string(first.sym_strides()), "[1, u0]");
  const Tensor joined = aten("cat", Tensors{first, rows()});
  EXPECT_EQ(to_string(joined.sym_sizes()), "[u0 + u1, 2]");
  EXPECT_EQ(joined.sym_size(0).max(), 40);
  EXPECT_EQ(joined.device(), cuda);
  EXPECT_EQ(aten("nonzero", joined).sym_size(0).max(), 80);
  EXPECT_EQ(to_string(aten("nonzero", ones({3, 0})).sym_sizes()), "[0, 2]");
}

TEST_F(Symbolic, ASizeThatMayBeZeroCanStandBesideMinusOne) {
  const Tensor x = aten("contiguous", rows());
  EXPECT_EQ(to_string(aten("view", x, Shape{x.sym_size(0), -1}).sym_sizes()), "[u0, 2]");
}

TEST_F(Symbolic, ACheckThatDependsOnTheValueIsAnError) {
  const Tensor x = rows();
  const auto undecided = Fails(OY_DATA_DEPENDENT, "u0");
  EXPECT_THAT([&] { aten("add.Tensor", x, ones({3, 2})); }, undecided);
  EXPECT_THAT([&] { aten("add.Tensor", x, rows()); }, undecided);
  EXPECT_THAT([&] { aten("mm", aten("t", x), ones({3, 4})); }, undecided);
  EXPECT_THAT([&] { aten("linear", aten("t", x), ones({4, 3})); }, undecided);
  EXPECT_THAT([&] { aten("squeeze", x); }, undecided);
  EXPECT_THAT([&] { aten("select.int", x, 0, 0); }, undecided);
  EXPECT_THAT([&] { aten("select.int", x, 0, -1); }, undecided);
  EXPECT_THAT([&] { aten("expand", x, Ints{3, 2}); }, undecided);
  EXPECT_THAT([&] { aten("reshape", x, Ints{-1, 3}); }, undecided);
  EXPECT_THAT([&] { aten("reshape", x, Ints{6}); }, undecided);
  EXPECT_THAT([&] { aten("view", x, Ints{-1}); }, undecided);
  EXPECT_THAT([&] { aten("copy_", ones({3, 2}), x); }, undecided);
  EXPECT_THAT([&] { aten("cat", Tensors{x, rows()}, 1); }, undecided);
  EXPECT_THAT([&] { aten("cat", Tensors{aten("select.int", x, 1, 0), ones({2, 2})}); }, undecided);
  EXPECT_THAT([&] { aten("zeros", Shape{x.sym_size(0) - 1}); }, undecided);
  EXPECT_THAT([&] { aten<Scalar>("item", aten("select.int", x, 1, 0)); }, undecided);
}

TEST_F(Symbolic, ACheckThatFailsForEveryValueIsTheUsualError) {
  const Tensor x = rows();
  EXPECT_THAT([&] { aten("add.Tensor", x, ones({3})); }, Fails(OY_INVALID_ARGUMENT, "[u0, 2]"));
  EXPECT_THAT([&] { aten("select.int", x, 0, 20); }, Fails(OY_OUT_OF_RANGE, "[u0, 2]"));
  EXPECT_THAT([&] { aten("unsqueeze", x, 3); }, Fails(OY_OUT_OF_RANGE, "[u0, 2]"));
  EXPECT_THAT([&] { aten("mm", aten("t", x), ones({21, 4})); },
              Fails(OY_INVALID_ARGUMENT, "u0 columns"));
}

TEST_F(Symbolic, FakeTensorsMoveBetweenDevicesButHoldNoValue) {
  const Tensor x = aten("to.device", rows(), Device::cpu(), Float32);
  EXPECT_EQ(x.device(), Device::cpu());
  EXPECT_EQ(to_string(x.sym_sizes()), "[u0, 2]");
  EXPECT_EQ(aten("copy_", ones(x.sym_sizes()), x).device(), cuda);
  EXPECT_THAT([&] { aten<Scalar>("item", ones({})); }, Fails(OY_DATA_DEPENDENT, "fake tensor"));
}

TEST_F(Symbolic, StagingThroughTheCpuDeclinesFakeTensors) {
  const Runtime bare = Runtime::from_text("[plugins.aten]\n[plugins.cpu]");
  const FakeMode fake(bare);
  const auto scope = fake.enter();
  const Tensor x = fake.empty({2}, Float32, cuda);
  EXPECT_THAT([&] { bare.op("aten::copy_")(x, x); }, Fails(OY_NOT_IMPLEMENTED, "aten::copy_"));
  EXPECT_THAT([&] { bare.op("aten::zero_")(x); }, Fails(OY_NOT_IMPLEMENTED, "aten::fill_"));
  EXPECT_THAT([&] { bare.op("aten::arange")(3, None, None, cuda); },
              Fails(OY_NOT_IMPLEMENTED, "aten::arange.start_step"));
}

TEST_F(Symbolic, MetaSaysWhichAbstractImplIsMissing) {
  const ScopedLibrary library = runtime.library();
  library.def("demo::f(Tensor x) -> Tensor");
  EXPECT_THAT([&] { runtime.op("demo::f")(rows()); },
              Fails(OY_NOT_IMPLEMENTED, "demo::f has no abstract impl", "impl_abstract"));
}

}  // namespace
}  // namespace opyard::test
