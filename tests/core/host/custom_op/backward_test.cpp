// What a backward is given, what it must give, and which operators can have one.
#include "tests/core/autograd/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Tensors = std::vector<Tensor>;

void save_nothing(const Forward& /*call*/) {}
Gradients pass_on(const Tensor& grad) { return {{"x", grad}}; }

class Backward : public AutogradTest {
 protected:
  // A pass through f(x, [x, x], None), whose backward gives these.
  std::function<void()> giving(const Gradients& gradients, uint32_t flags = 0) {
    return [=, this] {
      const ScopedLibrary own = runtime.library();
      const CustomOp f =
          custom_op(own, "demo::f", "(Tensor x, Tensor[] list, Tensor? no) -> Tensor");
      f.impl("cpu", [](const Tensor& in, const Tensors&, const std::optional<Tensor>&) {
        return untraced_times(in, 1);
      });
      f.impl_save_for_backward(save_nothing);
      f.impl_backward([&](const Tensor&) { return gradients; }, {.flags = flags});
      backward(sum(f(x, Tensors{x, x}, None)));
    };
  }

  const Tensor x = leaf({1, 2});
  const Tensor ones = vector({1, 1});
};

TEST_F(Backward, GetsWhatWasSavedAndWhichGradientsAreNeeded) {
  const CustomOp f = custom_op(library, "demo::f", "(Tensor x, Tensor w, str mode) -> Tensor");
  f.impl("cpu", [&](const Tensor& a, const Tensor& b, std::string_view) {
    Tensor product = mul(a, b);
    EXPECT_FALSE(product.requires_grad());
    return product;
  });
  f.impl_save_for_backward([](const Forward& call) {
    EXPECT_THAT([&] { call.input("y"); }, Fails(OY_NOT_FOUND, "no argument \"y\""));
    EXPECT_THAT([&] { call.output(1); }, Fails(OY_OUT_OF_RANGE, "no result 1"));
    return std::tuple(call.input("w"), call.output(), call.input<std::string>("mode"),
                      call.needs_gradient("w"));
  });
  f.impl_backward([&](const BackwardContext& context, const Tensor& w, const Tensor& output,
                      std::string_view mode, bool w_was_needed, const Tensor& grad) -> Gradients {
    EXPECT_FALSE(output.requires_grad());
    EXPECT_THAT(values_of(output), ElementsAre(3, 8));
    EXPECT_EQ(mode, "exact");
    EXPECT_TRUE(w_was_needed);
    EXPECT_TRUE(context.needs_gradient("x"));
    EXPECT_FALSE(context.needs_gradient("w"));
    return {{"w", None}, {"x", mul(grad, w)}};
  });
  EXPECT_THAT(values_of(grad({sum(f(x, leaf({3, 4}), "exact"))}, {x})[0]), ElementsAre(3, 4));
}

TEST_F(Backward, TakesAndGivesLists) {
  const CustomOp f = custom_op(library, "demo::f", "(Tensor?[] xs) -> Tensor[]");
  f.impl("cpu", [](const std::vector<std::optional<Tensor>>& xs) {
    return Tensors{untraced_times(*xs[2], 1), untraced_times(*xs[0], 1)};
  });
  f.impl_save_for_backward(save_nothing);
  f.impl_backward([](const Tensors& grads) -> Gradients {
    return {{"xs", Tensors{grads[1], Tensor(), grads[0]}}};
  });
  const Tensor last = leaf({5});
  const auto results = f.call<Tensors>(std::vector<std::optional<Tensor>>{x, None, last});
  backward(times(results[0], 3));
  EXPECT_THAT(slopes(last), ElementsAre(3));
  EXPECT_THAT(slopes(x), ElementsAre(0, 0));
}

TEST_F(Backward, EachGradientIsChecked) {
  const Gradient no("no", None);
  const Gradient list("list", None);
  const auto refused = [](const char* problem) {
    return Fails(OY_GRADIENT_FAILED, problem, "in the backward of demo::f", "backward_test.cpp:");
  };
  EXPECT_THAT(giving({{"x", ones}}), refused(R"(no gradient for "list" and "no")"));
  EXPECT_THAT(giving({{"x", ones}, {"lists", None}, no}), refused("Did you mean \"list\"?"));
  EXPECT_THAT(giving({{"x", ones}, {"x", ones}, list, no}), refused("two gradients for \"x\""));
  EXPECT_THAT(giving({{"x", vector({1})}, list, no}), refused("has shape [1], but must have [2]"));
  EXPECT_THAT(giving({{"x", aten("ones", Sizes{3, 2})}, list, no}), refused("has shape [3, 2]"));
  EXPECT_THAT(giving({{"x", aten("ones", Sizes{2}, DType::Int8)}, list, no}), refused("is int8"));
  EXPECT_THAT(giving({{"x", aten("to.device", ones, Device::meta(), DType::Float64)}, list, no}),
              refused("is on meta"));
  EXPECT_THAT(giving({{"x", Tensors{ones}}, list, no}), refused("must be a tensor or None"));
  EXPECT_THAT(giving({{"x", ones}, {"list", ones}, no}), refused("must be a list of 2"));
  EXPECT_THAT(giving({{"x", ones}, {"list", Tensors{ones}}, no}), refused("it is one of 1"));
  EXPECT_THAT(giving({{"x", ones}, {"list", Tensors{ones, sum(ones)}}, no}),
              refused("\"list[1]\""));
  EXPECT_THAT(giving({{"x", ones}, list, {"no", ones}}), refused("\"no\" was None"));
  EXPECT_THAT(slopes(x), IsEmpty());

  giving({{"x", aten("ones", Sizes{2})}, {"list", Tensors{ones, ones}}, no})();
  EXPECT_THAT(slopes(x), ElementsAre(3, 3));
  EXPECT_EQ(grad_of(x).dtype(), DType::Float64);
}

TEST_F(Backward, MayAskForBroadcastGradientsToBeSummed) {
  const auto of_shape = [&](Sizes sizes) {
    return giving({{"x", aten("ones", sizes)}, {"list", None}, {"no", None}},
                  OY_BACKWARD_BROADCASTS);
  };
  EXPECT_THAT(of_shape({2, 3}), Fails(OY_GRADIENT_FAILED, "has shape [2, 3]"));
  of_shape({1, 3, 2})();
  EXPECT_THAT(slopes(x), ElementsAre(3, 3));
  EXPECT_THAT(grad_of(x).sizes(), ElementsAre(2));
}

TEST_F(Backward, AFailedPassChangesNoLeaf) {
  const CustomOp f = custom_f();
  f.impl("cpu", doubling("f"));
  f.impl_save_for_backward(save_nothing);
  f.impl_backward([](const Tensor&) -> Gradients { throw std::runtime_error("out of ideas"); });
  const Tensor other = leaf({1, 1});
  EXPECT_THAT([&] { backward(sum(add(other, add(f(x), other)))); },
              Fails(OY_KERNEL_FAILED, "out of ideas", "in the backward of demo::f"));
  EXPECT_THAT(slopes(other), IsEmpty());
  EXPECT_TRUE(times(x, 2).requires_grad());
}

TEST_F(Backward, ParametersThatDoNotFitAreExplained) {
  const CustomOp f = custom_f();
  f.impl("cpu", doubling("f"));
  f.impl_backward([](double, const Tensor& grad) { return pass_on(grad); });
  const oy_registration save = f.impl_save_for_backward(save_nothing);
  EXPECT_THAT([&] { backward(sum(f(x))); }, Fails(OY_TYPE_MISMATCH, "(float, Tensor)", "(0 here)"));
  library.release(save);
  f.impl_save_for_backward([](const Forward& call) { return call.input("x"); });
  EXPECT_THAT([&] { backward(sum(f(x))); }, Fails(OY_TYPE_MISMATCH, "parameter 0 does not fit"));
}

TEST_F(Backward, ASaveThatFailsFailsTheCall) {
  const CustomOp f = custom_f();
  f.impl("cpu", doubling("f"));
  f.impl_save_for_backward([](const Forward& call) { return call.input<double>("x"); });
  EXPECT_THAT([&] { f(ones); }, Fails(OY_GRADIENT_FAILED, "but no backward", "impl_backward"));
  f.impl_backward(pass_on);
  EXPECT_THAT([&] { f(x); }, Fails(OY_TYPE_MISMATCH, "in the save_for_backward of demo::f"));
  EXPECT_THAT(values_of(f(ones)), ElementsAre(2, 2));
}

TEST_F(Backward, IsRefusedForAnUnsuitableSchema) {
  for (const auto& [schema, problem] :
       {std::pair("(Tensor(a!) x) -> Tensor(a!)", "writes to argument \"x\""),
        {"(Tensor(a) x) -> Tensor(a)", "returns a view"},
        {"(Tensor x) -> ()", "returns nothing"},
        {"(Tensor x) -> (Tensor, str)", "returns str"},
        {"(Tensor x) -> Tensor?", "returns Tensor?"},
        {"(Tensor[][] x) -> Tensor", "Tensor[][]"}}) {
    const ScopedLibrary own = runtime.library();
    own.def(std::string("demo::f") + schema);
    const CustomOp f = CustomOp::wrap(own, "demo::f");
    EXPECT_THAT([&] { f.impl_backward(pass_on); }, Fails(OY_INVALID_ARGUMENT, problem));
    EXPECT_THAT([&] { f.impl_save_for_backward(save_nothing); },
                Fails(OY_INVALID_ARGUMENT, problem));
  }
  library.def("demo::f(Tensor x, Tensor(a!) out) -> Tensor");
  EXPECT_THAT(
      [&] {
        CustomOp::wrap(library, "demo::f").impl_backward(pass_on, {.flags = OY_BACKWARD_ALIASES});
      },
      Fails(OY_INVALID_ARGUMENT, "does not return that"));
}

TEST_F(Backward, NamesWhatAlreadyGivesGradients) {
  const CustomOp f = raw_f();
  for (const std::string key :
       {"Autograd", "AutogradCPU", "autogradnpu", key::CompositeImplicitAutograd}) {
    const ScopedLibrary raw = runtime.library();
    const std::string first = (raw.impl("demo::f", key, doubling(key)), place());
    EXPECT_THAT([&] { f.impl_backward(pass_on); }, Fails(OY_CONFLICT, key, first));
    EXPECT_THAT([&] { f.impl_save_for_backward(save_nothing); }, Fails(OY_CONFLICT, key, first));
  }
  const std::string first_backward = (f.impl_backward(pass_on), place());
  const std::string first_save = (f.impl_save_for_backward(save_nothing), place());
  EXPECT_THAT([&] { f.impl_backward(pass_on); }, Fails(OY_CONFLICT, first_backward));
  EXPECT_THAT([&] { f.impl_save_for_backward(save_nothing); }, Fails(OY_CONFLICT, first_save));

  library.impl("demo::f", key::CompositeExplicitAutograd, doubling("explicit"));
  backward(sum(f(x)));
  EXPECT_THAT(slopes(x), ElementsAre(1, 1));
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(Backward, RunsOnFakeTensorsWithSymbolicSizes) {
  const CustomOp f = custom_op(library, "demo::f", "(Tensor x) -> (Tensor, Tensor)");
  f.impl_abstract([](const Call& call, const Tensor& in) {
    return std::tuple(empty_like(in), in.new_empty({get_ctx(call).new_dynamic_size()}, in.dtype()));
  });
  f.impl_save_for_backward([](const Forward& call) { return call.input("x").sym_sizes(); });
  f.impl_backward([&](SymIntList sizes, const Tensor& unused, const Tensor& grad) -> Gradients {
    EXPECT_TRUE(unused.is_fake());
    EXPECT_EQ(to_string(grad.sym_sizes()), "[u0]");
    return {{"x", aten("zeros", sizes, grad.dtype(), None, grad.device())}};
  });
  const FakeMode mode(runtime);
  const Tensor input =
      require_grad(mode.empty({mode.symbol("n"), 2}, DType::Float32, runtime.device("cuda")));
  backward(sum(std::get<1>(f.call<std::tuple<Tensor, Tensor>>(input))));
  EXPECT_EQ(to_string(grad_of(input).sym_sizes()), "[n, 2]");
  EXPECT_EQ(grad_of(input).device(), runtime.device("cuda"));
}

TEST_F(Backward, OneInCThatTakesNoSymbolsGetsNoneAndCannotIgnoreARefusal) {
  const CustomOp f = custom_f();
  f.impl_abstract([](const Tensor& in) { return empty_like(in); });
  f.impl_save_for_backward(save_nothing);
  oy_backward plain{.struct_size = sizeof plain, .op = "demo::f"};
  plain.function = [](const oy_autograd_call* call, const oy_saved*, const oy_value* gradients) {
    EXPECT_EQ(gradients[0].as_tensor->symbolic, nullptr);
    const oy_value wrong = oy_value_int(1);
    call->host->error_free(call->host->autograd->return_gradient(call, "x", &wrong));
    return static_cast<oy_error*>(nullptr);
  };
  check(runtime.host()->custom_ops->impl_backward(library.get(), &plain, nullptr));
  const FakeMode mode(runtime);
  const Tensors pieces = {mode.empty({mode.symbol("n")}, DType::Float64),
                          f(require_grad(mode.from(x)))};
  const Tensor joined = aten("cat", pieces);
  EXPECT_THAT([&] { backward(joined, {.gradients = {empty_like(joined)}}); },
              Fails(OY_GRADIENT_FAILED, "no gradient for \"x\""));
}

}  // namespace
}  // namespace opyard::test
