// A layer that passes on its own arguments and results lends its frame to the next kernel. It must
// see no difference for that.
#include "tests/core/registry/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

class Redispatch : public DispatchTest {
 protected:
  Redispatch() {
    define();
    library.add_layer("Trace", OY_LAYER_ALWAYS_ON);
    library.impl("demo::f", "Trace", [this](const Call& call, oy_value* results) {
      const oy_call before = *call.get();
      oy_error* outcome = nullptr;
      for (int i = 0; i < repeats; ++i) {
        call.host()->value_release(results);
        outcome = call.host()->redispatch(call.get(), call.arguments().data(), results);
      }
      EXPECT_NE(outcome, call.host()->declined);
      EXPECT_EQ(results->tag, outcome == nullptr ? OY_TAG_TENSOR : OY_TAG_UNSET);
      EXPECT_EQ(call.get()->state, before.state);
      EXPECT_EQ(call.get()->keys, before.keys);
      return outcome;
    });
  }

  void add_raw(oy_kernel_fn function) {
    const oy_kernel kernel{sizeof kernel, "raw.c", 1, 0, "demo::f", "CPU", function};
    check(runtime.host()->implement(library.get(), &kernel, nullptr));
  }

  int repeats = 1;
};

TEST_F(Redispatch, CanBeRepeated) {
  library.impl("demo::f", "CPU", [this](const Call& call, const Tensor& x) {
    ran.emplace_back(call.get()->keys == runtime.key("CPU") ? "CPU" : "with other keys");
    return x;
  });
  repeats = 2;
  EXPECT_THAT(run(cpu()), ElementsAre("CPU", "CPU"));
}

TEST_F(Redispatch, GoesOnAfterADeclineOrAnUndeclaredDType) {
  add_kernel("CompositeExplicitAutograd", "composite");
  add_declining("CPU", "declining");
  EXPECT_THAT(run(cpu()), ElementsAre("declining", "composite"));
  add_kernel("CPU", "float64", {.dtypes = {DType::Float64}});
  EXPECT_THAT(run(cpu()), ElementsAre("declining", "composite"));
  EXPECT_THAT(run(cpu(DType::Float64)), ElementsAre("float64"));
}

TEST_F(Redispatch, BlamesTheKernelBelow) {
  const auto call = [&] { run(cpu()); };
  EXPECT_THAT(call, Fails(OY_NOT_IMPLEMENTED, "no kernel for CPU"));
  add_raw([](const oy_call*, const oy_value*, oy_value*) -> oy_error* { return nullptr; });
  EXPECT_THAT(call, Fails(OY_PLUGIN_FAILED, "did not write result 0", "raw.c:1"));
  add_raw([](const oy_call* call, const oy_value* arguments, oy_value* results) {
    results[1] = oy_value_int(1);
    return call->host->value_copy(arguments, results);
  });
  EXPECT_THAT(call, Fails(OY_PLUGIN_FAILED, "wrote more than 1 result", "raw.c:1"));
  add_raw(
      [](const oy_call*, const oy_value*, oy_value*) -> oy_error* { throw std::range_error("!"); });
  EXPECT_THAT(call, Fails(OY_PLUGIN_FAILED, "escaped", "raw.c:1"));
}

}  // namespace
}  // namespace opyard::test
