// Which tensors a kernel gets when its caller offers one for the result.
#include <array>
#include <opyard/autograd.hpp>

#include "tests/core/registry/fixture.hpp"

namespace opyard::test {
namespace {

class Destination : public DispatchTest {
 protected:
  Destination() {
    define();
    library.impl("demo::f", key::CPU, [this](const Call& call, const Tensor& x) {
      if (before_taking) std::exchange(before_taking, nullptr)(x);
      const oy_tensor_spec wanted = Tensor::describe(kShape, DType::Float32);
      Tensor taken = call.take_destination(&wanted, flags);
      EXPECT_FALSE(call.take_destination(&wanted, flags).defined());
      return taken.defined() ? taken : fresh();
    });
  }

  bool is_taken(const Tensor& destination, const Tensor& x) const {
    const Operator op = runtime.op("demo::f");
    const oy_value argument = oy_value_tensor(x.get());
    oy_value result{};
    check(op.get()->host->call_into(op.get(), &argument, 1, destination.get(), &result));
    return Tensor::adopt(result.as_tensor).get() == destination.get();
  }

  Tensor fresh() const { return runtime.empty(kShape, DType::Float32); }

  Tensor view(int64_t offset, Sizes sizes = kShape, Sizes strides = {}, uint32_t marks = 0) const {
    oy_tensor_spec spec = Tensor::describe(sizes, DType::Float32, strides);
    spec.storage_offset = offset;
    spec.flags = marks;
    oy_tensor* made = nullptr;
    check(memory.host()->tensor_view(memory.get(), &spec, &made));
    return Tensor::adopt(made);
  }

  static constexpr std::array<int64_t, 2> kShape = {2, 2};
  const Tensor memory = runtime.empty({16}, DType::Float32);
  uint32_t flags = 0;
  std::function<void(const Tensor&)> before_taking;
};

TEST_F(Destination, MustBeAsTheKernelWantsIt) {
  EXPECT_TRUE(is_taken(fresh(), cpu()));
  EXPECT_TRUE(is_taken(view(3), cpu()));
  EXPECT_FALSE(is_taken(Tensor(), cpu()));
  EXPECT_FALSE(is_taken(runtime.empty(kShape, DType::Int32), cpu()));
  EXPECT_FALSE(is_taken(runtime.empty(kShape, DType::Float32, Device::meta()), cpu()));
  EXPECT_FALSE(is_taken(view(0, {4}), cpu()));
  EXPECT_FALSE(is_taken(view(0, {2, 3}), cpu()));
  EXPECT_FALSE(is_taken(view(0, kShape, {1, 2}), cpu()));
  EXPECT_FALSE(is_taken(view(0, kShape, {}, OY_TENSOR_READ_ONLY), cpu()));

  flags = OY_DESTINATION_ANY_STRIDES;
  EXPECT_TRUE(is_taken(view(0, kShape, {1, 2}), cpu()));
  EXPECT_FALSE(is_taken(view(0, kShape, {0, 1}), cpu()));
  EXPECT_FALSE(is_taken(view(0, kShape, {1, 1}), cpu()));
}

TEST_F(Destination, SharesMemoryOnlyWithTheSameElementsOfAPointwiseKernel) {
  EXPECT_TRUE(is_taken(view(4), view(0)));
  EXPECT_TRUE(is_taken(view(4), view(8)));
  EXPECT_FALSE(is_taken(view(4), view(4)));

  flags = OY_DESTINATION_POINTWISE;
  EXPECT_TRUE(is_taken(view(4), view(4)));
  EXPECT_FALSE(is_taken(view(4), view(1)));
  EXPECT_FALSE(is_taken(view(4), view(7)));
  EXPECT_FALSE(is_taken(view(4), view(4, kShape, {1, 2})));
  EXPECT_FALSE(is_taken(view(4), view(4, {2})));
}

TEST_F(Destination, IsNotForTheKernelsOwnCalls) {
  const Tensor destination = fresh();
  before_taking = [&](const Tensor& x) {
    EXPECT_NE(runtime.op("demo::f")(x).get(), destination.get());
    EXPECT_TRUE(is_taken(fresh(), x));
  };
  EXPECT_TRUE(is_taken(destination, cpu()));
  EXPECT_EQ(before_taking, nullptr);
}

TEST_F(Destination, IsWithheldWhileALayerSeesTheCall) {
  library.add_layer("Always", OY_LAYER_ALWAYS_ON);
  library.add_layer("Asked");
  add_redispatching("Asked");
  EXPECT_TRUE(is_taken(fresh(), cpu()));
  {
    const KeyGuard asking = runtime.include(runtime.key("Asked"));
    EXPECT_FALSE(is_taken(fresh(), cpu()));
  }
  add_redispatching("Always");
  EXPECT_FALSE(is_taken(fresh(), cpu()));
  const KeyGuard without = runtime.exclude(runtime.key("Always"));
  EXPECT_TRUE(is_taken(fresh(), cpu()));
}

TEST_F(Destination, IsWithheldFromACallThatNeedsAGradient) {
  add_redispatching("Autograd");
  const Tensor x = cpu();
  require_grad(x);
  EXPECT_FALSE(is_taken(fresh(), x));
  EXPECT_EQ(ran, Names{"Autograd"});
}

}  // namespace
}  // namespace opyard::test
