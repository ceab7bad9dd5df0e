// What the host does for a device must not cost a gradient.
#include <opyard/autograd.hpp>

#include "tests/core/device/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

class DeviceGradients : public DeviceTest {
 protected:
  DeviceGradients() { library.def("demo::f(Tensor a, Tensor b) -> Tensor"); }

  void add_product(const std::string& key) {
    library.impl("demo::f", key,
                 [this](const Tensor& a, const Tensor& b) { return aten("mul.Tensor", a, b); });
  }

  // As the vendor's own API would, unknown to the host.
  void write_by_hand(const Tensor& tensor, float value) {
    device.synchronize();
    *sloth.locate(tensor)() = value;
  }

  const Operator f = runtime.handle("demo::f");
  const Tensor a = require_grad(make(lazy, {1}, {3}));
};

TEST_F(DeviceGradients, PassThroughTheCpuFallbacksCopies) {
  add_product(key::CPU);
  library.fallthrough("demo::f", key::Autograd);
  backward(aten("add.Tensor", f(a, a), a));
  EXPECT_THAT(read(grad_of(a)), ElementsAre(7));
  EXPECT_EQ(grad_of(a).device(), lazy);
}

TEST_F(DeviceGradients, ReachAScalarThatWasMovedForTheKernel) {
  add_product("lazy");
  library.fallthrough("demo::f", key::Autograd);
  const Tensor scalar = require_grad(make(cpu, {}, {5}));
  backward(f(a, scalar));
  EXPECT_THAT(read(grad_of(scalar)), ElementsAre(3));
  EXPECT_EQ(grad_of(scalar).device(), cpu);
}

TEST_F(DeviceGradients, FailIfWrappedMemoryWasRefilled) {
  const Tensor owner = make(lazy, {1}, {5});
  const oy_memory memory{sizeof memory, owner.get()->storage->base, sizeof(float)};
  oy_tensor_spec spec = Tensor::describe(owner.sizes(), DType::Float32);
  spec.device = to_c(lazy);
  spec.runtime = runtime.get();
  oy_tensor* wrapped = nullptr;
  check(runtime.host()->tensor_wrap(&spec, &memory, &wrapped));
  const Tensor y = aten("mul.Tensor", a, Tensor::adopt(wrapped));
  backward(y, {.retain_graph = true});
  EXPECT_THAT(read(grad_of(a)), ElementsAre(5));
  aten("copy_", owner, make(cpu, {1}, {9}));
  EXPECT_THAT([&] { backward(y); }, Fails(OY_GRADIENT_FAILED, "refilled"));
}

TEST_F(DeviceGradients, FailIfMemoryThatWasFilledByHandIsRefilled) {
  for (const Tensor& batch : {runtime.empty({1}, DType::Float32, lazy), aten("empty_like", a)}) {
    write_by_hand(batch, 5);
    const Tensor y = aten("mul.Tensor", a, batch);
    EXPECT_THAT(read(grad({y}, {a}, {.retain_graph = true})[0]), ElementsAre(5));
    write_by_hand(batch, 9);
    EXPECT_THAT([&] { backward(y); }, Fails(OY_GRADIENT_FAILED, "refilled"));
  }
}

TEST_F(DeviceGradients, StayRightIfWhatAnOperatorFilledIsRefilledByHand) {
  const Tensor batch = make(lazy, {2}, {4, 5});
  const Tensor y = aten("mul.Tensor", a, batch.as_strided({1}, {}, 1));
  write_by_hand(batch.as_strided({1}, {}, 1), 9);
  EXPECT_THAT(read(batch), ElementsAre(4, 9));
  backward(y);
  EXPECT_THAT(read(grad_of(a)), ElementsAre(5));
}

TEST_F(DeviceGradients, PassThroughAnEmptyTensorThatAnOperatorFills) {
  library.impl("demo::f", key::CompositeImplicitAutograd, [&](const Tensor& first, const Tensor&) {
    return aten("copy_", aten("empty_like", first), first);
  });
  backward(f(a, a));
  EXPECT_THAT(read(grad_of(a)), ElementsAre(1));
}

TEST_F(DeviceGradients, FailIfAKernelWithoutAKeyWritesThereByHand) {
  const auto by_hand = [&](const Tensor& first, const Tensor&) {
    Tensor result = aten("clone", first);
    write_by_hand(result, 9);
    return result;
  };
  const auto backward_through_f = [&] { backward(f(a, a)); };
  library.impl("demo::f", key::CompositeImplicitAutograd, by_hand);
  EXPECT_THAT(backward_through_f, Fails(OY_GRADIENT_FAILED, "outside the operators"));
  // A boxed kernel notes no access, like one in C.
  library.impl("demo::f", key::CompositeImplicitAutograd,
               [&](const Call&, oy_value* results) -> oy_error* {
                 results[0] = oy_value_tensor(by_hand(a, a).release());
                 return nullptr;
               });
  EXPECT_THAT(backward_through_f, Fails(OY_GRADIENT_FAILED, "outside the operators"));
}

TEST_F(DeviceGradients, ADevicesFallbackLeavesCompositesAndAtenAlone) {
  library.fallthrough_all("AutogradLazy");
  add_product(key::CompositeImplicitAutograd);
  library.impl("demo::f", "lazy",
               [](const Tensor& first, const Tensor&) { return empty_like(first); });
  backward(f(a, a));
  EXPECT_THAT(read(grad_of(a)), ElementsAre(6));
  EXPECT_THAT([&] { backward(aten("gelu_backward", a, a)); },
              Fails(OY_GRADIENT_FAILED, "aten::gelu_backward", "Detach"));
}

}  // namespace
}  // namespace opyard::test
