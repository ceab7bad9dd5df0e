// Defining, finding, wrapping and destroying.
#include "tests/core/autograd/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Definition = AutogradTest;

std::tuple<Tensor, int64_t> mixed(const Tensor& x, const std::optional<Tensor>& /*bias*/,
                                  SymIntList /*sizes*/, double /*scale*/) {
  return {x, 1};
}
Tensor mutating(Tensor& x) { return x; }
Tensor constant() { return {}; }

Names tags_of(const Operator& op) {
  Names tags;
  for (const char* const* tag = op.schema().tags; *tag != nullptr; ++tag) tags.emplace_back(*tag);
  return tags;
}

TEST_F(Definition, InfersTheSchema) {
  EXPECT_STREQ(custom_op<mixed>(library, "demo::f", {"x", "bias", "sizes", "scale"}).schema().text,
               "demo::f(Tensor x, Tensor? bias, SymInt[] sizes, float scale) -> (Tensor, int)");
  EXPECT_STREQ(custom_op<constant>(library, "demo::g", {}).schema().text, "demo::g() -> Tensor");
  EXPECT_THAT([&] { custom_op<mixed>(library, "demo::h", {"x", "bias"}); },
              Fails(OY_INVALID_ARGUMENT, "does not fit the names (x, bias)"));
  EXPECT_THAT([&] { custom_op<mutating>(library, "demo::h", {"x"}); },
              Fails(OY_INVALID_ARGUMENT, "writes to argument \"x\""));
}

TEST_F(Definition, ChecksAWrittenSchemaAgainstTheFunction) {
  const std::string start = "(Tensor x, Tensor? bias=None, int[] sizes=[], *, ";
  EXPECT_THAT([&] { custom_op<mixed>(library, "demo::f", start + "int s=1) -> (Tensor, int)"); },
              Fails(OY_TYPE_MISMATCH, "definition_test.cpp:", "int s=1", "SymInt[], float)"));
  EXPECT_THAT([&] { custom_op<mixed>(library, "demo::f", start + "float s=1) -> Tensor"); },
              Fails(OY_TYPE_MISMATCH, "does not fit its function"));
  EXPECT_EQ(custom_op<mixed>(library, "demo::f", start + "float s=1) -> (Tensor, int)").name(),
            "demo::f");
}

TEST_F(Definition, TakesASchemaWithOrWithoutItsName) {
  EXPECT_EQ(custom_op(library, "demo::a", " (int n) -> int").name(), "demo::a");
  EXPECT_EQ(custom_op(library, "demo::b", "b(int n) -> int").name(), "demo::b");
  EXPECT_EQ(custom_op(library, "demo::c", "demo::c(int n) -> int").name(), "demo::c");
  for (const std::string other : {"e", "d.out", "aten::d"}) {
    EXPECT_THAT([&] { custom_op(library, "demo::d", other + "(int n) -> int"); },
                Fails(OY_INVALID_ARGUMENT, "is named demo::d", other));
  }
}

TEST_F(Definition, SaysHowToMendAName) {
  const auto named = [&](const std::string& name) {
    return [=, this] { custom_op(library, name, "(int n) -> int"); };
  };
  EXPECT_THAT(named("my.lib::f"), Fails(OY_INVALID_ARGUMENT, "a dot", "\"my_lib::f\""));
  EXPECT_THAT(named("mylib.f"), Fails(OY_INVALID_ARGUMENT, "needs a namespace", "\"mylib::f\""));
  EXPECT_THAT(named("::f"), Fails(OY_INVALID_ARGUMENT, "needs a namespace", "\"mylib::f\""));
  EXPECT_THAT(named("demo::f.default"), Fails(OY_INVALID_ARGUMENT, "overload name"));
  for (const std::string name : {"", "demo::", "a::b::c", "demo::f g", "aten ::f", " aten::f"}) {
    EXPECT_THAT(named(name), Fails(OY_INVALID_ARGUMENT, "definition_test.cpp:")) << name;
  }
}

TEST_F(Definition, CarriesTags) {
  const Tags tags = {"pointwise", "needs_fixed_stride_order", "acme.fusable", "pointwise"};
  const CustomOp f = custom_op(library, "demo::f", "(Tensor x) -> Tensor", tags);
  EXPECT_THAT(tags_of(f), ElementsAre("acme.fusable", "needs_fixed_stride_order", "pointwise"));
  f.destroy();
  EXPECT_THAT(tags_of(custom_f()), IsEmpty());

  library.def("demo::raw() -> ()", {"core"});
  EXPECT_THAT(tags_of(runtime.op("demo::raw")), ElementsAre("core"));
  EXPECT_THAT([&] { library.def("demo::g() -> ()", {"needs_fixed_strides_order"}); },
              Fails(OY_INVALID_ARGUMENT, "Did you mean \"needs_fixed_stride_order\"?"));
}

TEST_F(Definition, IsFoundByNameFromAnyLibrary) {
  custom_f();
  {
    const ScopedLibrary other = runtime.library();
    CustomOp::find(other, "demo::f").impl("cpu", doubling("cpu"));
    EXPECT_THAT(values_of(runtime.op("demo::f")(vector({1}))), ElementsAre(2));
  }
  EXPECT_THAT([&] { runtime.op("demo::f")(vector({1})); }, Fails(OY_NOT_IMPLEMENTED, "cpu"));
  EXPECT_THAT([&] { CustomOp::find(library, "demo::ff"); },
              Fails(OY_NOT_FOUND, "Did you mean \"demo::f\"?"));
  EXPECT_THAT([&] { CustomOp::find(library, "aten::mm"); },
              Fails(OY_NOT_FOUND, "not a custom operator", "wrap it"));
}

TEST_F(Definition, DestroyingTakesAllOfItsRegistrations) {
  const CustomOp f = custom_f();
  const ScopedLibrary other = runtime.library();
  const oy_registration id = f.impl("cpu", doubling("old"));
  CustomOp::find(other, "demo::f").impl_abstract(doubling("abstract"));
  f.impl_save_for_backward([](const Forward&) {});
  CustomOp::find(other, "demo::f").destroy();

  EXPECT_THAT([&] { f(vector({1})); }, Fails(OY_NOT_FOUND, "is not defined"));
  EXPECT_THAT([&] { f.destroy(); }, Fails(OY_NOT_FOUND, "is not defined"));
  EXPECT_THAT(findings(), IsEmpty());
  custom_f().impl("cpu", doubling("new"));
  library.release(id);
  f(vector({1}));
  EXPECT_THAT(ran, ElementsAre("new"));
}

TEST_F(Definition, DestroyingAWrappedOperatorLeavesWhatWasThere) {
  const CustomOp f = raw_f();
  library.impl("demo::f", key::CPU, doubling("raw"));
  f.impl_abstract(doubling("abstract"));
  f.destroy();
  f(vector({1}));
  EXPECT_THAT(ran, ElementsAre("raw"));
  EXPECT_THAT(findings(), testing::Contains("no-meta demo::f"));
  EXPECT_THAT([&] { CustomOp::wrap(library, "aten::mm").destroy(); },
              Fails(OY_NOT_FOUND, "the program has registered nothing", "plugin \"aten\""));
}

}  // namespace
}  // namespace opyard::test
