// PyTorch's rules for an abstract impl's context and its data-dependent sizes.
#include <opyard/custom_op.hpp>
#include <string>
#include <utility>

#include "tests/core/abstract/fixture.hpp"
#include "tests/core/registry/recorded_rules.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using Range = std::pair<int64_t, int64_t>;

class Rules : public RecordedRules<AbstractTest> {
 protected:
  // Gives demo::f an abstract impl whose result has the length that `length` makes.
  template <class Length>
  void add_abstract(Length length) {
    f.impl_abstract([this, length](const Call& call, const Tensor& x) {
      ran.emplace_back("abstract");
      return x.new_empty({SymInt(length(get_ctx(call)))}, x.dtype());
    });
  }

  void add_dynamic_size(SymInt min = 0, SymInt max = OY_UNBOUNDED) {
    add_abstract([=](const AbstractContext& ctx) { return ctx.new_dynamic_size(min, max); });
  }

  Range symbolic_range() {
    const SymInt size = f(fake({4})).sym_size(0);
    EXPECT_THAT(ran, ElementsAre("abstract"));
    EXPECT_EQ(to_string(size), "u0");
    return {size.min(), size.max()};
  }

  template <class... Parts>
  void expect_abstract_refuses(const Tensor& x, oy_code code, const Parts&... parts) {
    expect_refused([&] { f(x); }, code, "demo::f", parts...);
    EXPECT_THAT(ran, ElementsAre("abstract"));
  }

  const CustomOp f = custom_op(library, "demo::f", "(Tensor x) -> Tensor");
};

TEST(AbstractRules, AllHaveATest) { expect_tests_for({"ctx.", "dynamic_size."}); }

TEST_F(Rules, ctx_fake) {
  add_abstract([](const AbstractContext& ctx) { return ctx ? 7 : 0; });
  EXPECT_EQ(show(f(FakeMode(runtime, Shapes::Fixed).from(cpu()))), "fake cpu [7]");
}

TEST_F(Rules, ctx_meta) {
  add_abstract([](const AbstractContext& /*ctx*/) { return 7; });
  expect_abstract_refuses(meta(), OY_DATA_DEPENDENT, "meta tensors", "FakeMode");
}

TEST_F(Rules, ctx_outside) {
  f.impl("cpu", [this](const Call& call, const Tensor& x) {
    ran.emplace_back(get_ctx(call) ? "a context" : "none");
    EXPECT_THAT([&] { get_ctx(call).new_dynamic_size(); },
                Fails(OY_INVALID_ARGUMENT, "only an abstract impl"));
    return empty_like(x);
  });
  EXPECT_THAT(run(cpu()), ElementsAre("none"));
  oy_fake_mode* found = mode.get();
  check(runtime.host()->abstract->context(nullptr, &found));
  EXPECT_EQ(found, nullptr);
}

TEST_F(Rules, dynamic_size_bounded) {
  add_dynamic_size(2, 10);
  EXPECT_EQ(symbolic_range(), Range(2, 10));
}

TEST_F(Rules, dynamic_size_default) {
  add_abstract([](const AbstractContext& ctx) { return ctx.new_dynamic_size(); });
  EXPECT_EQ(symbolic_range(), Range(0, OY_UNBOUNDED));
  EXPECT_EQ(show(f(fake({4}))), "fake cpu [u1]");
}

TEST_F(Rules, dynamic_size_disallowed) {
  add_dynamic_size();
  expect_abstract_refuses(FakeMode(runtime, Shapes::Symbolic).from(cpu()), OY_DATA_DEPENDENT,
                          "forbids data-dependent sizes", "Shapes::DataDependent");
}

TEST_F(Rules, dynamic_size_max_below_min) {
  add_dynamic_size(5, 3);
  expect_abstract_refuses(fake({4}), OY_INVALID_ARGUMENT, "the maximum is below the minimum");
}

TEST_F(Rules, dynamic_size_max_one) {
  add_dynamic_size(0, 1);
  EXPECT_EQ(symbolic_range(), Range(0, 1));
}

TEST_F(Rules, dynamic_size_negative_min) {
  add_dynamic_size(-1);
  expect_abstract_refuses(fake({4}), OY_INVALID_ARGUMENT, "minimum -1", "never negative");
}

TEST_F(Rules, dynamic_size_no_shape_env) {
  add_dynamic_size();
  expect_abstract_refuses(FakeMode(runtime, Shapes::Fixed).from(cpu()), OY_DATA_DEPENDENT,
                          "no shape environment");
}

TEST_F(Rules, dynamic_size_single_value) {
  add_dynamic_size(3, 3);
  EXPECT_EQ(symbolic_range(), Range(3, 3));
}

TEST_F(Rules, dynamic_size_symbolic_bound) {
  add_abstract(
      [](const AbstractContext& ctx) { return ctx.new_dynamic_size(0, ctx.new_dynamic_size()); });
  expect_abstract_refuses(fake({4}), OY_INVALID_ARGUMENT, "maximum u0", "must be plain numbers");
}

using DynamicSizes = AbstractTest;

TEST_F(DynamicSizes, AMinimumAloneLeavesTheSizeUnbounded) {
  const CustomOp f = custom_op(library, "demo::f", "(Tensor x) -> SymInt");
  f.impl_abstract(
      [](const Call& call, const Tensor& /*x*/) { return get_ctx(call).new_dynamic_size(2); });
  const auto size = f.call<SymInt>(fake({4}));
  EXPECT_EQ(Range(size.min(), size.max()), Range(2, OY_UNBOUNDED));
}

}  // namespace
}  // namespace opyard::test
