#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <opyard/abstract.hpp>
#include <opyard/autograd.hpp>
#include <opyard/runtime.hpp>

#include "tests/loader/plugin/site.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;
using namespace testing;

// Small whole numbers, so that every order of summing gives the same result.
template <class T = float>
Tensor filled(Sizes sizes) {
  Tensor tensor = empty(oy_host_table(), sizes, dtype_of<T>);
  int next = 0;
  for (T& element : tensor.mutable_values<T>()) element = static_cast<T>((next++ * 5 % 11) - 4);
  return tensor;
}

Tensor transposed(int64_t rows, int64_t columns) {
  return filled({columns, rows}).as_strided({rows, columns}, {1, rows}, 0);
}

// Drops in an example that is built with the command from its own first comment.
class PlainExample : public Test {
 protected:
  Runtime build_and_load(const std::string& name, const std::string& more_plugins = "") {
    const Outcome built =
        run_shell(fmt::format("cc -shared -fPIC -I plugin_api/include plugins/examples/{}.c -o {}",
                              name, shell_word(site_.path() / ("lib" + name + ".so"))),
                  source_dir());
    EXPECT_THAT(built, FieldsAre(0, "", ""));
    site_.add("plugin_dirs = ['.']\n[plugins.aten]\n[plugins.meta]\n" + more_plugins);
    return Runtime::from_file(site_.manifest());
  }

 private:
  Site site_;
};

TEST_F(PlainExample, ScaleShiftComputesAndHasAShapeRule) {
  const Runtime runtime = build_and_load("scale_shift");
  const Operator op = runtime.op("demo::scale_shift");
  EXPECT_EQ(op(filled({3}), 2.0, 0.5).values<float>()[2], 12.5F);
  const Tensor doubles = op(filled<double>({3}), 2.0, 0.5);
  EXPECT_THAT(doubles.values<double>(), ElementsAre(-7.5, 2.5, 12.5));
  const Tensor strided = op(transposed(2, 2), 1, 10);
  EXPECT_THAT(strided.values<float>(), ElementsAre(6, 16, 11, 10));
  EXPECT_EQ(op(filled({0, 2}), 1, 1).numel(), 0);

  const Tensor shape = op(runtime.empty({4, 5}, DType::Float32, Device::meta()), 1, 1);
  EXPECT_THAT(shape.sizes(), ElementsAre(4, 5));
  EXPECT_EQ(shape.device(), Device::meta());
  for (const Device device : {Device::cpu(), runtime.device("cuda:1")}) {
    const Tensor fake = op(FakeMode(runtime).empty({4, 5}, DType::Float32, device), 1, 1);
    EXPECT_TRUE(fake.is_fake());
    EXPECT_EQ(fake.device(), device);
  }
  EXPECT_THAT([&] { op(filled<int64_t>({2}), 1, 1); }, Fails(OY_NOT_IMPLEMENTED, "not int64"));
  const Audit audit = runtime.audit();
  ASSERT_EQ(audit.findings().size(), 1);
  EXPECT_STREQ(audit.findings()[0]->kind, "no-backward");
}

TEST_F(PlainExample, CubeHasABackward) {
  const Runtime runtime = build_and_load("cube", "[plugins.cpu]");
  const Operator op = runtime.op("demo::cube");
  const Tensor x = require_grad(filled({3}));
  const Tensor y = op(x);
  EXPECT_THAT(y.values<float>(), ElementsAre(-64, 1, 216));
  EXPECT_EQ(made_by(y), "demo::cube");
  backward(y, {.gradients = {filled({3})}});
  const Tensor gradient = grad_of(x);
  EXPECT_THAT(gradient.values<float>(), ElementsAre(-192, 3, 648));

  EXPECT_EQ(op(runtime.empty({4, 5}, DType::Float32, Device::meta())).numel(), 20);
  EXPECT_TRUE(runtime.audit().findings().empty());
}

TEST_F(PlainExample, DanglingLoadsAndIsFoundOut) {
  const Audit audit = build_and_load("dangling").audit();
  ASSERT_EQ(audit.findings().size(), 1);
  EXPECT_STREQ(audit.findings()[0]->op, "aten::rleu");
  EXPECT_THAT(audit.findings()[0]->source, StartsWith("plugins/examples/dangling.c:"));
}

class OpenBlas : public Test {
 protected:
  void SetUp() override {
    if (!exists(file_)) GTEST_SKIP() << "the overlay was not built, as OpenBLAS is not installed";
  }

  Runtime load(const std::string& more) const {
    return Runtime::from_text(
        fmt::format("[plugins.aten]\n[plugins.meta]\n[plugins.openblas]\npath = '{}'\n{}",
                    file_.string(), more));
  }

  std::vector<float> elements(const Tensor& tensor) const {
    const Tensor packed = cpu_.op("aten::contiguous")(tensor);
    return {packed.values<float>().begin(), packed.values<float>().end()};
  }

  // Without the cpu plugin, only the overlay can have computed the result.
  template <class... Args>
  void expect_as_cpu(const std::string& op, const Args&... args) const {
    const Tensor ours = load("").op(op)(args...);
    const Tensor expected = cpu_.op(op)(args...);
    EXPECT_THAT(ours.sizes(), ElementsAreArray(expected.sizes()));
    EXPECT_THAT(elements(ours), Pointwise(NanSensitiveFloatEq(), elements(expected)));
  }

  void expect_declined(const Tensor& left, const Tensor& right) const {
    EXPECT_THAT([&] { load("").op("aten::mm")(left, right); },
                Fails(OY_NOT_IMPLEMENTED, "Declined by the CPU kernel of plugin \"openblas\""));
    const Tensor served = load("[plugins.cpu]").op("aten::mm")(left, right);
    EXPECT_THAT(served.sizes(), ElementsAre(left.size(0), right.size(1)));
  }

 private:
  fs::path file_ = build_dir() / "examples/libopenblas.so";
  Runtime cpu_ = Runtime::from_text("[plugins.aten]\n[plugins.meta]\n[plugins.cpu]");
};

TEST_F(OpenBlas, LoadingItAndCpuStartsNoThread) {
  const auto threads = [] { return std::distance(fs::directory_iterator("/proc/self/task"), {}); };
  const auto before = threads();
  const Runtime runtime = load("[plugins.cpu]");
  EXPECT_EQ(threads(), before);
}

TEST_F(OpenBlas, MultipliesInEveryOrderOfStorage) {
  for (const auto [m, k, n] : {std::array<int64_t, 3>{3, 4, 5},
                               {1, 4, 5},
                               {3, 1, 5},
                               {3, 4, 1},
                               {1, 1, 1},
                               {70, 33, 65}}) {
    SCOPED_TRACE(fmt::format("{} x {} x {}", m, k, n));
    const Tensor padded = filled({m + 1, k + 2}).as_strided({m, k}, {k + 2, 1}, 3);
    for (const Tensor& left : {filled({m, k}), transposed(m, k), padded}) {
      expect_as_cpu("aten::mm", left, filled({k, n}));
      expect_as_cpu("aten::mm", left, transposed(k, n));
    }
  }
}

TEST_F(OpenBlas, BroadcastsAndScalesTheBias) {
  for (const Tensor& bias :
       {filled({3, 5}), transposed(3, 5), filled({5}), filled({3, 1}), filled({1}), filled({})}) {
    expect_as_cpu("aten::addmm", bias, filled({3, 4}), transposed(4, 5));
    expect_as_cpu("aten::addmm", bias, filled({3, 4}), filled({4, 5}), 0.5, -2);
  }
}

TEST_F(OpenBlas, IgnoresTheBiasWhenBetaIsZero) {
  const Tensor bias = filled({3, 5});
  std::ranges::fill(bias.mutable_values<float>(), NAN);
  expect_as_cpu("aten::addmm", bias, filled({3, 4}), filled({4, 5}), 0);
  EXPECT_THAT(elements(load("").op("aten::addmm")(bias, filled({3, 4}), filled({4, 5}), 0)),
              Each(Not(IsNan())));
}

TEST_F(OpenBlas, LeavesTheRestToCpu) {
  expect_declined(filled<double>({2, 3}), filled<double>({3, 2}));
  expect_declined(filled({0, 3}), filled({3, 2}));
  expect_declined(filled({2, 0}), filled({0, 2}));
  expect_declined(filled({12}).as_strided({2, 3}, {6, 2}, 0), filled({3, 2}));
  expect_declined(filled({3}).as_strided({2, 3}, {0, 1}, 0), filled({3, 2}));
}

TEST_F(OpenBlas, GetsTheOperatorsOwnChecks) {
  const Runtime runtime = load("");
  EXPECT_THAT([&] { runtime.op("aten::mm")(filled({2, 3}), filled({2, 3})); },
              Fails(OY_INVALID_ARGUMENT, "[2, 3]"));
  EXPECT_THAT([&] { runtime.op("aten::addmm")(filled({7}), filled({2, 3}), filled({3, 2})); },
              Fails(OY_INVALID_ARGUMENT, "[7]"));
}

}  // namespace
}  // namespace opyard::test
