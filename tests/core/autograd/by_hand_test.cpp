// Code that reads or writes elements itself gives the right gradient or an error.
#include <array>
#include <thread>

#include "tests/core/autograd/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

void square_in_place(const Tensor& tensor) {
  for (double& value : tensor.mutable_values<double>()) value *= value;
}

Tensor over(const oy_host* host, std::span<double> elements) {
  const oy_memory memory{sizeof memory, elements.data(), elements.size_bytes()};
  const std::array sizes = {std::ssize(elements)};
  const oy_tensor_spec spec = Tensor::describe(sizes, DType::Float64);
  oy_tensor* tensor = nullptr;
  check(host->tensor_wrap(&spec, &memory, &tensor));
  return Tensor::adopt(tensor);
}

class ByHand : public AutogradTest {
 protected:
  using Body = std::function<Tensor(const Tensor&)>;

  // demo::f(x), with this kernel for the one call.
  Tensor through(const Body& body, const std::string& key = key::CompositeImplicitAutograd) {
    const ScopedLibrary own = runtime.library();
    own.impl("demo::f", key, body);
    return f(x);
  }

  void expect_error(const Tensor& y) {
    EXPECT_THAT([&] { backward(sum(add(x, y))); },
                Fails(OY_GRADIENT_FAILED, "demo::f", "outside the operators", "impl_backward"));
    EXPECT_THAT(slopes(x), IsEmpty());
  }
  Values slopes_of(const Tensor& y) const { return values_of(grad({sum(y)}, {x})[0]); }

  const Operator f = raw_f();
  const Tensor x = leaf({2, 3});
};

TEST_F(ByHand, AKernelWithoutAKeyThatLoopsOverElements) {
  const Tensor y = through(doubling("loop"));
  EXPECT_THAT(values_of(y), ElementsAre(4, 6));
  expect_error(y);
  expect_error(through(doubling("loop"), key::Autograd));
  expect_error(through(doubling("loop"), "AutogradCPU"));
}

TEST_F(ByHand, AKernelThatDoesSoForPartOfItsResult) {
  expect_error(through([&](const Tensor& in) { return add(in, untraced_times(in, 2)); }));
  expect_error(through([&](const Tensor& in) { return mul(in, sum(untraced_times(in, 2))); }));
  expect_error(
      through([&](const Tensor& in) { return aten("add_.Tensor", untraced_times(in, 2), in); }));
  std::array<double, 2> scratch{};
  expect_error(through([&](const Tensor& in) {
    std::ranges::copy(in.values<double>(), scratch.begin());
    return mul(in, over(in.host(), scratch));
  }));
}

TEST_F(ByHand, AKernelThatChangesAnOperatorsResult) {
  expect_error(through([&](const Tensor& in) {
    const Tensor copy = aten("clone", in);
    square_in_place(copy);
    return aten("mul_.Scalar", copy, 2);
  }));
  expect_error(through([&](const Tensor& in) {
    Tensor out = aten("zeros", in.sizes(), DType::Float64);
    std::ranges::copy(in.values<double>(), out.mutable_values<double>().begin());
    return out;
  }));
}

TEST_F(ByHand, AKernelThatMakesAViewOrANumberItself) {
  expect_error(through([](const Tensor& in) { return in.as_strided({1}, {}, 1); }));
  expect_error(through(
      [&](const Tensor& in) { return times(in, aten<Scalar>("item", sum(in)).to<double>()); }));
}

TEST_F(ByHand, AKernelThatPassesAnElementOnAsANumber) {
  const auto first_of = [](const void* data) { return *static_cast<const double*>(data); };
  const std::vector<std::function<double(const Tensor&)>> reads = {
      [](const Tensor& in) { return in.values<double>()[0]; },
      [&](const Tensor& in) { return first_of(in.get()->data); },
      [&](const Tensor& in) { return first_of(in.as_strided({1}, {}, 0).data()); },
      [&](const Tensor& in) { return first_of(sum(in).data()) - 3; },
      [&](const Tensor& in) {
        double first = 0;
        std::thread([&] { first = first_of(in.data()); }).join();
        return first;
      },
      [&](const Tensor& in) {
        double first = 0;
        std::thread([&] { first = first_of(in.get()->data); }).join();
        return first;
      },
  };
  for (const auto& read : reads) {
    const Tensor y = through([&](const Tensor& in) { return times(in, read(in)); });
    EXPECT_THAT(values_of(y), ElementsAre(4, 6));
    expect_error(y);
    expect_error(
        through([&](const Tensor& in) { return mul(in, wrap_number(in.host(), read(in))); }));
  }
  library.impl("demo::f", key::Autograd, [&](const Call& call, const Tensor& in) {
    return times(in, first_of(call.arguments()[0].as_tensor->data));
  });
  expect_error(f(x));
}

TEST_F(ByHand, AWorkerThatReadsWhileTheKernelIsInACall) {
  std::function<void()> meanwhile;
  library.def("demo::wait() -> ()");
  library.impl("demo::wait", key::CompositeExplicitAutograd,
               [&] { std::thread(meanwhile).join(); });
  expect_error(through([&](const Tensor& in) {
    double first = 0;
    meanwhile = [&] { first = in.values<double>()[0]; };
    runtime.op("demo::wait").call<void>();
    return times(in, first);
  }));
}

TEST_F(ByHand, AKernelThatRefillsATensorThatItKeeps) {
  const Tensor scratch = vector({0, 0});
  expect_error(through([&](const Tensor& in) {
    std::ranges::copy(in.values<double>(), scratch.mutable_values<double>().begin());
    return mul(in, scratch);
  }));
}

TEST_F(ByHand, NumbersThatComeFromNoLiveElementKeepTheGradient) {
  const auto slopes_with = [&](const std::function<Scalar(const Tensor&)>& factor) {
    return slopes_of(through([&](const Tensor& in) { return aten("mul.Scalar", in, factor(in)); }));
  };
  EXPECT_THAT(
      slopes_with([&](const Tensor& in) { return 1.0 / static_cast<double>(sum(in).numel()); }),
      ElementsAre(1, 1));
  EXPECT_THAT(slopes_with([&](const Tensor& in) { return values_of(aten("detach", in))[1]; }),
              ElementsAre(3, 3));
  EXPECT_THAT(
      slopes_with([](const Tensor& in) { return Scalar(oy_value_constant(values_of(in)[1])); }),
      ElementsAre(3, 3));
}

TEST_F(ByHand, CallsOnOtherThreadsAreNotTheKernelsReads) {
  const Tensor y = through([&](const Tensor& in) {
    std::thread([&] { backward(sum(mul(in, in))); }).join();
    return times(in, 0.5);
  });
  EXPECT_THAT(slopes_of(y), ElementsAre(0.5, 0.5));
}

TEST_F(ByHand, AKernelThatOverwritesItsArgument) {
  library.def("demo::square_(Tensor(a!) x) -> ()");
  library.impl("demo::square_", key::CompositeImplicitAutograd, square_in_place);
  const Tensor y = times(x, 1);
  runtime.op("demo::square_").call<void>(y);
  EXPECT_THAT([&] { backward(sum(y)); }, Fails(OY_GRADIENT_FAILED, "demo::square_"));
}

TEST_F(ByHand, AResultThatNeedsNoGradientHasNone) {
  for (const char* name : {"detach", "zeros_like"}) {
    EXPECT_FALSE(through([&](const Tensor& in) { return aten(name, in); }).requires_grad());
  }
  const auto step = [&](const Tensor& in) {
    return aten("_to_copy", aten("gt.Scalar", in, 2), DType::Float64);
  };
  EXPECT_THAT(slopes_of(mul(x, through(step))), ElementsAre(0, 1));
}

TEST_F(ByHand, ConstantsKeepTheGradient) {
  Tensor captured = vector({5, 7});
  const auto slopes_with = [&](const Body& factor) {
    return slopes_of(through([&](const Tensor& in) { return mul(in, factor(in)); }));
  };
  EXPECT_THAT(slopes_with([&](const Tensor&) { return captured; }), ElementsAre(5, 7));
  EXPECT_THAT(slopes_with([&](const Tensor&) { return aten("detach", vector({5, 7})); }),
              ElementsAre(5, 7));
  EXPECT_THAT(slopes_with([](const Tensor& in) { return wrap_number(in.host(), 0.5); }),
              ElementsAre(0.5, 0.5));
  EXPECT_THAT(slopes_with([&](const Tensor& in) { return aten("copy_", empty_like(in), in); }),
              ElementsAre(4, 6));
  EXPECT_THAT(
      slopes_with([&](const Tensor& in) { return aten("gt.Scalar", untraced_times(in, 2), 5); }),
      ElementsAre(0, 1));
}

TEST_F(ByHand, AnAutogradKernelMustMakeUpForARedispatch) {
  library.impl("demo::f", key::CPU, doubling("CPU"));
  library.impl("demo::f", key::Autograd,
               [](const Call& call, const Tensor&) { return call.redispatch(); });
  expect_error(f(x));
  library.impl("demo::f", key::Autograd, [&](const Call& call, const Tensor& in) {
    const Tensor exact = call.redispatch();
    return add(in, aten("detach", aten("sub.Tensor", exact, in)));
  });
  EXPECT_THAT(values_of(f(x)), ElementsAre(4, 6));
  EXPECT_THAT(slopes_of(f(x)), ElementsAre(1, 1));
}

TEST_F(ByHand, ALayerIsHeldToTheSameRule) {
  library.add_layer("Shortcut", OY_LAYER_ALWAYS_ON);
  expect_error(through(doubling("layer"), "Shortcut"));
}

TEST_F(ByHand, TheFallbackModeSaysWhatBecomesOfIt) {
  const auto in_part = [&](const Tensor& in) { return add(in, untraced_times(in, 2)); };
  set_autograd_fallback(runtime, AutogradFallback::Nothing);
  EXPECT_THAT(slopes_of(through(in_part)), ElementsAre(1, 1));
  EXPECT_THAT(warnings, IsEmpty());
  set_autograd_fallback(runtime, AutogradFallback::Warn);
  EXPECT_THAT(slopes_of(through(in_part)), ElementsAre(1, 1));
  EXPECT_THAT(warnings, ElementsAre(HasAll("demo::f", "aten::detach")));
}

TEST_F(ByHand, AFallthroughSaysThatThereIsNoGradient) {
  library.fallthrough("demo::f", key::Autograd);
  EXPECT_FALSE(through(doubling("loop")).requires_grad());
}

TEST_F(ByHand, ReadingAGradientThatIsNotThereIsAnError) {
  EXPECT_THAT([&] { grad_of(x).values<double>(); }, Fails(OY_INVALID_ARGUMENT, "undefined"));
  EXPECT_THAT([&] { return grad_of(x).sizes(); }, Fails(OY_INVALID_ARGUMENT, "undefined"));
  EXPECT_THAT([&] { return grad_of(x).size(0); }, Fails(OY_INVALID_ARGUMENT, "undefined"));
}

TEST_F(ByHand, SavedMemoryMustNotBeRefilled) {
  std::array<double, 2> batch = {5, 7};
  for (const Tensor& factor : {over(runtime.host(), batch), vector({5, 7})}) {
    const Tensor y = sum(mul(x, factor));
    EXPECT_THAT(values_of(grad({y}, {x}, {.retain_graph = true})[0]), ElementsAre(5, 7));
    factor.mutable_values<double>()[1] = -7;
    EXPECT_THAT([&] { backward(y); }, Fails(OY_GRADIENT_FAILED, "\"other\"", "refilled", "a copy"));
  }
}

TEST_F(ByHand, EachSavedElementIsWatchedAndNoGapIs) {
  const Tensor memory = vector(Values(40, 1));
  const Tensor factor = memory.as_strided({2, 9, 2}, {1, 2, 20}, 1);
  for (size_t i = 0; i < 40; ++i) {
    const Tensor y = sum(mul(x, factor));
    memory.mutable_values<double>()[i] = -1;
    if (i % 20 == 0 || i % 20 == 19) {
      EXPECT_THAT(slopes_of(y), ElementsAre(18, 18)) << i;
    } else {
      EXPECT_THAT([&] { backward(y); }, Fails(OY_GRADIENT_FAILED, "refilled")) << i;
    }
    memory.mutable_values<double>()[i] = 1;
  }
}

TEST_F(ByHand, ANumberInCMustBeKnownForAConstant) {
  const Runtime with_c = load(&warnings, "[plugins.c]\npath = '" OPYARD_C_COMPOSITES "'\n");
  const auto slopes_of = [&](const std::string& way) {
    const Tensor y = with_c.op("c::scale")(x, way, 0.25);
    return values_of(grad({with_c.op("aten::sum")(y)}, {x})[0]);
  };
  EXPECT_THAT(slopes_of("literal"), ElementsAre(0.5, 0.5));
  EXPECT_THAT(slopes_of("argument"), ElementsAre(0.25, 0.25));
  EXPECT_THAT(slopes_of("promised"), ElementsAre(0.5, 0.5));
  EXPECT_THAT(slopes_of("default"), ElementsAre(1, 1));
  for (const char* way : {"element", "changed"}) {
    EXPECT_THAT([&] { slopes_of(way); },
                Fails(OY_GRADIENT_FAILED, "c::scale", "oy_value_constant"));
  }
}

class ByHandWithABackward : public AutogradTest {
 protected:
  ByHandWithABackward() {
    f.impl_save_for_backward([](const Forward&) {});
  }

  void pass_gradient_on() {
    f.impl_backward([](const Tensor& grad) -> Gradients { return {{"x", grad}}; });
  }

  const CustomOp f = custom_f();
  const Tensor x = leaf({2, 3});
};

TEST_F(ByHandWithABackward, TheBackwardMayReuseABuffer) {
  std::array<double, 2> buffer{};
  f.impl("cpu", doubling("f"));
  f.impl_backward([&](const Tensor& grad) -> Gradients {
    std::ranges::copy(values_of(untraced_times(grad, 2)), buffer.begin());
    return {{"x", over(grad.host(), buffer)}};
  });
  backward(sum(add(f(x), times(f(x), 10))));
  buffer = {};
  EXPECT_THAT(slopes(x), ElementsAre(22, 22));
}

TEST_F(ByHandWithABackward, TheBackwardMayNotChangeItsGradient) {
  f.impl("cpu", doubling("f"));
  f.impl_backward([](const Tensor& grad) -> Gradients {
    square_in_place(grad);
    return {{"x", grad}};
  });
  EXPECT_THAT([&] { backward(sum(times(f(x), 3))); },
              Fails(OY_GRADIENT_FAILED, "wrote to a gradient"));
}

TEST_F(ByHandWithABackward, TheKernelMayNotChangeItsInput) {
  pass_gradient_on();
  f.impl("cpu", [](const Tensor& in) {
    square_in_place(in);
    return untraced_times(in, 1);
  });
  EXPECT_THAT([&] { f(x); }, Fails(OY_GRADIENT_FAILED, "an argument was written to"));
}

TEST_F(ByHandWithABackward, TheKernelMayNotUseAWeightThatItCaptured) {
  pass_gradient_on();
  Tensor weight = leaf({1, 1});
  f.impl("cpu", [&](const Tensor& in) { return mul(in, weight); });
  EXPECT_THAT([&] { f(x); }, Fails(OY_GRADIENT_FAILED, "not one of its arguments"));
  weight = aten("detach", weight);
  backward(sum(f(x)));
  EXPECT_THAT(slopes(x), ElementsAre(1, 1));
}

}  // namespace
}  // namespace opyard::test
