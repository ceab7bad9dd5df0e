// A program of its own, because it replaces operator new to count.
#include <array>
#include <cstdlib>
#include <new>

#include "tests/core/call/chip_fixture.hpp"

namespace {
size_t allocations = 0;
}

[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace opyard::test {
namespace {

class Allocations : public ChipTest {
 protected:
  template <class... Args>
  size_t of_a_call(const Args&... args) {
    const Operator f = runtime.op("demo::f");
    f(args...);  // a thread's first call sets up its state
    const size_t before = allocations;
    f(args...);
    return allocations - before;
  }

  static oy_error* first_argument(const Call& call, oy_value* results) {
    return call.host()->value_copy(call.arguments().data(), results);
  }
};

TEST_F(Allocations, AreSeenByThisTest) {
  define();
  library.impl("demo::f", "CPU", [this](const Tensor& x) {
    ran = {"a name too long for a string's own buffer"};
    return x;
  });
  EXPECT_GT(of_a_call(cpu()), 0U);
}

TEST_F(Allocations, NoneForDefaultsWritesOrIntsAsFloats) {
  define("(Tensor(a!) x, float p, int[] k=[1,2], str s=\"none\") -> Tensor");
  library.impl("demo::f", "CPU", first_argument);
  EXPECT_EQ(of_a_call(cpu(), 2), 0U);
}

TEST_F(Allocations, NoneForDeclinesLayersOrDevices) {
  define();
  library.add_device_type("npu");
  library.add_layer("Trace", OY_LAYER_ALWAYS_ON);
  library.impl("demo::f", "Trace",
               [](const Call& call, const Tensor&) { return call.redispatch(); });
  library.impl("demo::f", "CompositeExplicitAutograd", first_argument);
  library.impl("demo::f", "CPU", first_argument, {.dtypes = {DType::Bool}});
  library.impl("demo::f", "CPU", [](const Tensor&) -> OrDecline<Tensor> { return decline; });
  EXPECT_EQ(of_a_call(cpu()), 0U);
  EXPECT_EQ(of_a_call(on("npu")), 0U);
}

TEST_F(Allocations, NoneOnADeviceInAnyForm) {
  library.impl("demo::f", "chip", first_argument,
               {.dtypes = {DType::Float32}, .flags = OY_KERNEL_HOST_SCALARS});
  const Stream side = device.new_stream();
  const StreamGuard on_side(device, side);
  for (const int32_t index : {0, 1}) {
    const Tensor x = on_chip(DType::Float32, index);
    const std::array items = {oy_value_tensor(x.get()), oy_value_none()};
    const auto expect_none = [&](const char* signature, const auto&... rest) {
      const oy_registration definition = define(signature);
      EXPECT_EQ(of_a_call(x, rest...), 0U) << signature;
      library.release(definition);
    };
    expect_none("(Tensor x, Tensor y) -> Tensor", x);
    expect_none("(Tensor x, Tensor y) -> Tensor", number());
    expect_none("(Tensor(a!) x, Tensor? y, int[] k=[1, 2]) -> Tensor(a!)", x);
    expect_none("(Tensor x, Tensor(a!)[] ys) -> Tensor", oy_value_list(items.data(), 1));
    expect_none("(Tensor x, Tensor?[] ys) -> Tensor", oy_value_list(items.data(), 2));
  }
}

TEST_F(Allocations, NoneToPrepareAResultBeyondItsTensors) {
  define("(Tensor x, int[] k=[1, 2], str s=\"none\") -> Tensor");
  library.impl("demo::f", "Meta", first_argument);
  library.impl("demo::f", "CPU", [](const Call& call, oy_value* results) {
    return call.host()->prepare_results(call.get(), call.arguments().data(), results);
  });
  EXPECT_EQ(of_a_call(cpu()), 0U);  // tensors come from malloc()
}

}  // namespace
}  // namespace opyard::test
