// A program of its own, because it replaces operator new to count.
#include <cstdlib>
#include <new>

#include "tests/core/registry/fixture.hpp"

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

class Allocations : public DispatchTest {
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

}  // namespace
}  // namespace opyard::test
