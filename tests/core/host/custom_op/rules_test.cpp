// PyTorch's rules for custom operators and abstract impls. Where its older API refused something
// that the present one allows, opyard refuses it too.
#include "tests/core/autograd/fixture.hpp"
#include "tests/core/registry/recorded_rules.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Triple = std::tuple<Tensor, Tensor, int64_t>;

Tensor twice(const Tensor& x) { return untraced_times(x, 2); }
void keep_nothing(const Forward& /*call*/) {}

class Rules : public RecordedRules<AutogradTest> {
 protected:
  Names on_meta(const Operator& op) {
    ran.clear();
    op(runtime.empty({2}, DType::Float64, Device::meta()));
    return ran;
  }

  // f(x, y, n), with a backward that gives x twice the gradient, and None for each of these.
  Tensor call_with_backward_that_lists(const Names& others) {
    const CustomOp f = custom_op(library, "demo::f", "(Tensor x, Tensor y, int n) -> Tensor");
    f.impl("cpu", [](const Tensor& first, const Tensor&, int64_t) { return twice(first); });
    f.impl_save_for_backward(keep_nothing);
    f.impl_backward([others](const Tensor& grad) -> Gradients {
      Gradients gradients = {{"x", twice(grad)}};
      for (const std::string& name : others) gradients.emplace_back(name, None);
      return gradients;
    });
    const Tensor result = f(x, leaf({3, 4}), 5);
    EXPECT_TRUE(result.requires_grad());
    return sum(result);
  }

  // f returns (Tensor, Tensor, int), and its backward notes the gradients that it is handed.
  Operator declare(const std::vector<bool>& differentiability) {
    const CustomOp f = custom_op(library, "demo::f", "(Tensor x) -> (Tensor, Tensor, int)");
    f.impl("cpu", [](const Tensor& input) { return Triple(twice(input), twice(input), 3); });
    f.impl_save_for_backward(keep_nothing);
    const auto note = [this](const Tensor& first, const Tensor& second,
                             const std::optional<Tensor>& third) -> Gradients {
      handed = {values_of(first), values_of(second)};
      EXPECT_FALSE(third.has_value());
      return {{"x", first}};
    };
    f.impl_backward(note, {.output_differentiability = differentiability});
    return f;
  }

  const Tensor x = leaf({1, 2});
  std::vector<Values> handed;
};

TEST(CustomOpRules, AllHaveATest) { expect_tests_for({"legacy.", "abstract."}); }

TEST_F(Rules, abstract_before_def) {
  expect_refused([&] { CustomOp::wrap(library, "demo::f"); }, OY_NOT_FOUND, "is not defined");
  const CustomOp f(library, runtime.handle("demo::f").get());
  expect_refused([&] { f.impl_abstract(twice); }, OY_NOT_FOUND, "demo::f is not defined");
}

TEST_F(Rules, abstract_fake_device) {
  const CustomOp f = raw_f();
  library.impl("demo::f", key::CPU, doubling("CPU"));
  f.impl_abstract(doubling("abstract"));
  const Tensor y = f(FakeMode(runtime).from(vector({1, 2})));
  EXPECT_THAT(ran, ElementsAre("abstract"));
  EXPECT_EQ(y.device(), Device::cpu());
  EXPECT_TRUE(y.is_fake());
}

TEST_F(Rules, abstract_missing) {
  const CustomOp f = raw_f();
  library.impl("demo::f", key::CPU, doubling("CPU"));
  expect_refused([&] { f(FakeMode(runtime).from(vector({1, 2}))); }, OY_NOT_IMPLEMENTED, "demo::f",
                 "impl_abstract");
  EXPECT_THAT(ran, IsEmpty());
}

TEST_F(Rules, abstract_twice) {
  differs_from("ok");
  const CustomOp f = raw_f();
  const oy_registration first = f.impl_abstract(doubling("A"));
  expect_refused([&] { f.impl_abstract(doubling("B")); }, OY_CONFLICT, "Release that one first");
  library.release(first);
  EXPECT_THAT([&] { on_meta(f); }, Fails(OY_NOT_IMPLEMENTED, "abstract impl"));
  f.impl_abstract(doubling("B"));
  EXPECT_THAT(on_meta(f), ElementsAre("B"));
}

TEST_F(Rules, abstract_twice_strict) {
  const CustomOp f = raw_f();
  const std::string first = (f.impl_abstract(doubling("A")), place());
  expect_refused([&] { f.impl_abstract(doubling("B")); }, OY_CONFLICT, "an abstract impl", first);
  EXPECT_THAT(on_meta(f), ElementsAre("A"));
}

TEST_F(Rules, abstract_with_explicit) {
  const CustomOp f = raw_f();
  library.impl("demo::f", key::CompositeExplicitAutograd, doubling("explicit"));
  f.impl_abstract(doubling("abstract"));
  EXPECT_THAT(on_meta(f), ElementsAre("abstract"));
}

TEST_F(Rules, abstract_with_implicit) {
  const CustomOp f = raw_f();
  library.impl("demo::f", key::CompositeImplicitAutograd, doubling("implicit"));
  expect_refused([&] { f.impl_abstract(twice); }, OY_CONFLICT,
                 "a raw CompositeImplicitAutograd kernel", "it needs none");
  EXPECT_THAT(on_meta(f), ElementsAre("implicit"));
}

TEST_F(Rules, abstract_with_meta) {
  differs_from("ok");
  const CustomOp f = raw_f();
  const oy_registration raw = library.impl("demo::f", key::Meta, doubling("Meta"));
  expect_refused([&] { f.impl_abstract(twice); }, OY_CONFLICT, "a raw Meta kernel");
  library.release(raw);
  f.impl_abstract(doubling("abstract"));
  EXPECT_THAT(on_meta(f), ElementsAre("abstract"));
}

TEST_F(Rules, abstract_with_meta_strict) {
  const CustomOp f = raw_f();
  const std::string first = (library.impl("demo::f", key::Meta, doubling("Meta")), place());
  expect_refused([&] { f.impl_abstract(twice); }, OY_CONFLICT, first);
  EXPECT_THAT(on_meta(f), ElementsAre("Meta"));
}

TEST_F(Rules, legacy_abstract_twice) {
  const CustomOp f = custom_f();
  const std::string first = (f.impl_abstract(twice), place());
  expect_refused([&] { f.impl_abstract(twice); }, OY_CONFLICT, first);
}

TEST_F(Rules, legacy_backward_complete) {
  backward(call_with_backward_that_lists({"y"}));
  EXPECT_THAT(slopes(x), ElementsAre(2, 2));
}

TEST_F(Rules, legacy_backward_extra) {
  const Tensor y = call_with_backward_that_lists({"y", "n"});
  expect_refused([&] { backward(y); }, OY_GRADIENT_FAILED, "\"n\", which is of type int",
                 R"(only for "x" and "y")", "in the backward of demo::f");
  EXPECT_THAT(slopes(x), IsEmpty());
}

TEST_F(Rules, legacy_backward_missing) {
  const Tensor y = call_with_backward_that_lists({});
  expect_refused([&] { backward(y); }, OY_GRADIENT_FAILED, "no gradient for \"y\"", "None");
  EXPECT_THAT(slopes(x), IsEmpty());
}

TEST_F(Rules, legacy_backward_on_decorated) {
  differs_from("error");  // a gap in PyTorch
  const CustomOp f = custom_op<twice>(library, "demo::f", {"x"});
  f.impl("cpu", twice);
  f.impl_save_for_backward(keep_nothing);
  f.impl_backward([](const Tensor& grad) -> Gradients { return {{"x", twice(grad)}}; });
  backward(sum(f(x)));
  EXPECT_THAT(slopes(x), ElementsAre(2, 2));
}

TEST_F(Rules, legacy_backward_without_save) {
  const CustomOp f = custom_f();
  f.impl("cpu", twice);
  f.impl_backward([](const Tensor& grad) -> Gradients { return {{"x", grad}}; });
  expect_refused([&] { f(vector({1})); }, OY_GRADIENT_FAILED, "but no save_for_backward");
  EXPECT_THAT(findings(), testing::Contains("no-kernel demo::f"));
  f.impl_save_for_backward(keep_nothing);
  EXPECT_THAT(values_of(f(vector({1}))), ElementsAre(2));
}

TEST_F(Rules, legacy_differentiability) {
  const auto [first, second, number] = declare({true, false, false}).call<Triple>(x);
  EXPECT_TRUE(first.requires_grad());
  EXPECT_FALSE(second.requires_grad());
  backward(sum(first));
  EXPECT_THAT(handed, ElementsAre(Values{1, 1}, Values{0, 0}));
}

TEST_F(Rules, legacy_differentiability_length) {
  expect_refused([&] { declare({true}); }, OY_INVALID_ARGUMENT, "it has 3 results", "has 1 item");
}

// PyTorch finds this out only in the first call.
TEST_F(Rules, legacy_differentiability_non_tensor) {
  expect_refused([&] { declare({true, true, true}); }, OY_INVALID_ARGUMENT,
                 "result 2, which is of type int");
}

TEST_F(Rules, legacy_differentiability_unused_output) {
  const auto [first, second, number] = declare({true, true, false}).call<Triple>(x);
  EXPECT_TRUE(second.requires_grad());
  backward(sum(first));
  EXPECT_THAT(handed, ElementsAre(Values{1, 1}, Values{0, 0}));
}

TEST_F(Rules, legacy_factory) {
  const CustomOp f = custom_op(library, "demo::f", "(float value) -> Tensor");
  expect_refused([&] { f(3); }, OY_NOT_IMPLEMENTED, "impl_factory");
  f.impl_factory([&](double value) { return vector({value}); });
  EXPECT_THAT(values_of(f(3)), ElementsAre(3));
}

TEST_F(Rules, legacy_impl_twice) {
  const CustomOp f = custom_f();
  const std::string first = (f.impl("cpu", twice), place());
  expect_refused([&] { f.impl("CPU", twice); }, OY_CONFLICT, "an impl for cpu", first);
}

TEST_F(Rules, legacy_no_backward) {
  const CustomOp f = custom_f();
  f.impl("cpu", doubling("cpu"));
  set_autograd_fallback(runtime, AutogradFallback::Nothing);
  expect_refused([&] { f(x); }, OY_GRADIENT_FAILED, "\"x\" requires grad", "impl_backward");
  EXPECT_THAT(ran, IsEmpty());
  const NoGrad off(runtime);
  EXPECT_THAT(values_of(f(x)), ElementsAre(2, 4));
}

TEST_F(Rules, legacy_no_namespace) {
  expect_refused([&] { custom_op<twice>(library, "f", {"x"}); }, OY_INVALID_ARGUMENT,
                 "needs a namespace", "\"mylib::f\"");
}

TEST_F(Rules, legacy_non_functional) {
  for (const auto& [schema, problem] : {std::pair("(Tensor(a!) x) -> Tensor", "writes to argument"),
                                        {"(Tensor(a) x) -> Tensor(a)", "returns a view"},
                                        {"(Tensor x) -> ()", "returns nothing"}}) {
    expect_refused([&, text = schema] { custom_op(library, "demo::f", text); }, OY_INVALID_ARGUMENT,
                   problem, "the raw library API");
  }
}

TEST_F(Rules, legacy_overload_name) {
  expect_refused([&] { custom_op<twice>(library, "demo::f.other", {"x"}); }, OY_INVALID_ARGUMENT,
                 "overload name", "\"demo::f_other\"");
}

TEST_F(Rules, legacy_reserved_namespace) {
  for (const std::string ns : {"aten", "at", "prim", "prims", "torch", "pytorch", "opyard"}) {
    expect_refused([&] { custom_op<twice>(library, ns + "::f", {"x"}); }, OY_INVALID_ARGUMENT,
                   '"' + ns + "\" is reserved");
  }
}

TEST_F(Rules, legacy_self_argument) {
  expect_refused([&] { custom_op<twice>(library, "demo::f", {"self"}); }, OY_INVALID_ARGUMENT,
                 "named \"self\"");
}

TEST_F(Rules, legacy_twice) {
  const std::string first = (custom_op<twice>(library, "demo::f", {"x"}), place());
  expect_refused([&] { custom_f(); }, OY_CONFLICT, "already defines it", first);
}

}  // namespace
}  // namespace opyard::test
