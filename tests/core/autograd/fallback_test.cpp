// Gradients through raw operators that have no Autograd kernel.
#include "tests/core/autograd/fixture.hpp"
#include "tests/core/registry/recorded_rules.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Fallback : public AutogradTest {
 protected:
  Fallback() { set_autograd_fallback(runtime, AutogradFallback::Warn); }  // as in PyTorch

  void add_traceable(const std::string& key) {
    library.impl("demo::f", key, [this, key](const Tensor& input) {
      ran.push_back(key);
      return times(input, 2);
    });
  }
  void add_untraced() { library.impl("demo::f", key::CPU, doubling("CPU")); }

  void expect_warning() {
    EXPECT_THAT(warnings, ElementsAre(HasAll("demo::f has no backward", "impl_backward")));
  }

  const Operator f = raw_f();
  const Tensor x = leaf({1, 2});
};

using Rules = RecordedRules<Fallback>;

TEST(AutogradRules, AllHaveATest) { expect_tests_for({"autograd."}); }

TEST_F(Rules, autograd_default_mode) {
  EXPECT_EQ(autograd_fallback(load(&warnings)), AutogradFallback::Error);  // PyTorch's is Warn
}

TEST_F(Rules, autograd_error) {
  differs_from("error");  // PyTorch cannot select this mode
  set_autograd_fallback(runtime, AutogradFallback::Error);
  EXPECT_EQ(autograd_fallback(runtime), AutogradFallback::Error);
  add_traceable(key::CPU);
  const Tensor y = f(x);
  EXPECT_THAT([&] { backward(sum(y)); },
              Fails(OY_GRADIENT_FAILED, "cannot differentiate demo::f", "fallthrough"));
  EXPECT_THAT(slopes(x), IsEmpty());
}

TEST_F(Rules, autograd_nothing) {
  set_autograd_fallback(runtime, AutogradFallback::Nothing);
  add_untraced();
  EXPECT_FALSE(f(x).requires_grad());
  EXPECT_THAT(ran, ElementsAre("CPU"));
}

TEST_F(Rules, autograd_nothing_traceable) {
  set_autograd_fallback(runtime, AutogradFallback::Nothing);
  add_traceable(key::CPU);
  backward(sum(f(x)));
  EXPECT_THAT(slopes(x), ElementsAre(2, 2));
}

TEST_F(Rules, autograd_warn) {
  add_untraced();
  const Tensor y = f(x);
  EXPECT_TRUE(y.requires_grad());
  EXPECT_THAT(warnings, IsEmpty());
  backward(sum(y));
  expect_warning();
  EXPECT_THAT(slopes(x), IsEmpty());
}

TEST_F(Rules, autograd_warn_explicit) {
  add_traceable(key::CompositeExplicitAutograd);
  backward(sum(f(x)));
  expect_warning();
  EXPECT_THAT(slopes(x), ElementsAre(2, 2));
}

TEST_F(Rules, autograd_warn_implicit) {
  add_traceable(key::CompositeImplicitAutograd);
  backward(sum(f(x)));
  EXPECT_THAT(slopes(x), ElementsAre(2, 2));
}

TEST_F(Rules, autograd_warn_integer_output) {
  library.impl("demo::f", key::CPU,
               [](const Tensor& in) { return in.new_empty({2}, DType::Int64); });
  EXPECT_FALSE(f(x).requires_grad());
}

TEST_F(Rules, autograd_warn_not_needed) {
  add_untraced();
  EXPECT_FALSE(f(vector({1})).requires_grad());
  const NoGrad off(runtime);
  EXPECT_FALSE(f(x).requires_grad());
  EXPECT_THAT(ran, ElementsAre("CPU", "CPU"));
}

TEST_F(Rules, autograd_warn_traceable) {
  add_traceable(key::CPU);
  backward(sum(f(x)));
  expect_warning();
  EXPECT_THAT(slopes(x), ElementsAre(2, 2));
}

TEST_F(Fallback, TheManifestSetsIt) {
  EXPECT_EQ(autograd_fallback(load(&warnings, "[autograd]\nfallback = 'error'")),
            AutogradFallback::Error);
  EXPECT_EQ(autograd_fallback(load(&warnings, "[autograd]\nfallback = 'warn'")),
            AutogradFallback::Warn);
  EXPECT_EQ(autograd_fallback(load(&warnings, "[autograd]\nfallback = 'nothing'")),
            AutogradFallback::Nothing);
  EXPECT_THAT([&] { load(&warnings, "[autograd]\nfallback = 'fail'"); },
              Fails(OY_BAD_MANIFEST, ":6", R"("nothing", "warn" or "error")"));
  EXPECT_THAT([&] { load(&warnings, "[autograd]\nfalback = 'warn'"); },
              Fails(OY_BAD_MANIFEST, "Did you mean \"fallback\"?"));
  EXPECT_THAT([&] { set_autograd_fallback(runtime, AutogradFallback{7}); },
              Fails(OY_INVALID_ARGUMENT, "7"));
}

TEST_F(Fallback, WarnsOnceInEachPassThatComesThrough) {
  add_traceable(key::CPU);
  const Tensor other = leaf({1, 1});
  const Tensor y = sum(mul(f(f(x)), other));
  grad({y}, {other}, {.retain_graph = true});
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_THAT(values_of(grad({y}, {x})[0]), ElementsAre(4, 4));
  expect_warning();
}

TEST_F(Fallback, AFallthroughOptsOut) {
  set_autograd_fallback(runtime, AutogradFallback::Error);
  add_traceable(key::CPU);
  EXPECT_THAT(findings(), testing::Contains("no-backward demo::f"));
  library.fallthrough("demo::f", key::Autograd);
  backward(sum(f(x)));
  EXPECT_THAT(slopes(x), ElementsAre(2, 2));
  EXPECT_THAT(findings(), ElementsAre("no-meta demo::f"));
}

TEST_F(Fallback, RunsTheCompositeBehindABackendsKernelOnlyForGradients) {
  set_autograd_fallback(runtime, AutogradFallback::Nothing);
  add_traceable(key::CompositeImplicitAutograd);
  add_untraced();
  f(vector({1}));
  backward(sum(f(x)));
  EXPECT_THAT(ran, ElementsAre("CPU", "CompositeImplicitAutograd"));
  EXPECT_THAT(slopes(x), ElementsAre(2, 2));
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(Fallback, CoversListsAndWrittenArguments) {
  library.def("demo::g(Tensor[] xs, Tensor(a!) out) -> (Tensor(a!), Tensor[], int)");
  library.impl("demo::g", key::CPU, [](const std::vector<Tensor>& xs, const Tensor& out) {
    return std::tuple(out, std::vector{xs[0], xs[0].new_empty({}, DType::Bool)}, int64_t{1});
  });
  using Results = std::tuple<Tensor, std::vector<Tensor>, int64_t>;
  const Operator g = runtime.op("demo::g");
  const Tensor out = vector({0});
  const auto [written, list, number] = g.call<Results>(std::vector{x}, out);
  EXPECT_EQ(written.get(), out.get());
  EXPECT_EQ(made_by(out), "demo::g");
  EXPECT_EQ(made_by(list[0]), "demo::g");
  EXPECT_EQ(made_by(x), "");
  EXPECT_FALSE(list[1].requires_grad());
  EXPECT_THAT([&] { g.call<Results>(std::vector{out}, x); }, Fails(OY_GRADIENT_FAILED, "a leaf"));
}

TEST_F(Fallback, AnAtenOperatorWithoutAFormulaFailsInEveryMode) {
  set_autograd_fallback(runtime, AutogradFallback::Nothing);
  library.def("aten::unheard_of(Tensor self) -> Tensor");
  library.impl("aten::unheard_of", key::CPU, doubling("CPU"));
  EXPECT_THAT([&] { backward(sum(aten("unheard_of", x))); },
              Fails(OY_GRADIENT_FAILED, "aten::unheard_of"));
  EXPECT_THAT(findings(), testing::Not(testing::Contains("no-backward aten::unheard_of")));
}

TEST_F(Fallback, TheAuditPassesOverOperatorsThatCannotPassAGradient) {
  library.def("demo::count(Tensor x) -> int");
  library.def("demo::make(int n) -> Tensor");
  library.impl("demo::count", key::CompositeExplicitAutograd,
               [](const Tensor& in) { return in.dim(); });
  library.impl("demo::make", key::CompositeExplicitAutograd, [&](int64_t) { return x; });
  EXPECT_THAT(findings(), ElementsAre("no-kernel demo::f"));
}

}  // namespace
}  // namespace opyard::test
