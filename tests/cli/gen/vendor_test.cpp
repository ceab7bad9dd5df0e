// The plugin that is generated from vendor.yaml and awkward.yaml, at work.
#include <gmock/gmock.h>

#include <opyard/runtime.hpp>

#include "tests/loader/plugin/site.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class GeneratedPlugin : public Test {
 protected:
  Tensor rows(DType dtype) const { return runtime.empty({2, 3}, dtype); }
  Tensor columns(DType dtype) const { return rows(dtype).as_strided({2, 3}, {1, 2}, 0); }

  int64_t which(const Tensor& a, const std::optional<Tensor>& b = {},
                const std::vector<Tensor>& more = {}) const {
    const Tensor out = runtime.empty({1}, DType::Int64);
    return runtime.op("vendor::which.out")(a, b, more, out).values<int64_t>()[0];
  }

  // 5 and 2, through add.out.
  template <class T>
  T added(Sizes sizes, int alpha = 1) const {
    const auto holding = [&](T value) {
      Tensor tensor = runtime.empty(sizes, dtype_of<T>);
      tensor.mutable_values<T>()[0] = value;
      return tensor;
    };
    const Tensor out = runtime.op("aten::add.out")(holding(5), holding(2), alpha, holding(0));
    return out.values<T>()[0];
  }

  Runtime runtime = Runtime::from_text(fmt::format(
      "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n[plugins.vendor]\npath = '''{}'''",
      fixture("gen_vendor").string()));
};

TEST_F(GeneratedPlugin, ChoosesByDTypeAndDimensionOrder) {
  EXPECT_EQ(which(rows(DType::Float32)), 1);
  EXPECT_EQ(which(rows(DType::Float64)), 1);
  EXPECT_EQ(which(columns(DType::Float32)), 2);
  EXPECT_EQ(which(rows(DType::Int64)), 3);
  EXPECT_EQ(which(columns(DType::Int64)), 3);
}

TEST_F(GeneratedPlugin, LeavesTheRestToTheGeneralKernel) {
  EXPECT_EQ(which(rows(DType::Int32)), 0);
  EXPECT_EQ(which(runtime.empty({6}, DType::Float32)), 0);
  EXPECT_EQ(which(rows(DType::Float32).as_strided({2, 2}, {3, 1}, 0)), 0) << "it has gaps";
}

TEST_F(GeneratedPlugin, ArgumentsThatShareAnAliasShareItsValue) {
  const Tensor floats = rows(DType::Float32);
  EXPECT_EQ(which(floats, floats, {floats, floats}), 1);
  EXPECT_EQ(which(floats, rows(DType::Float64)), 0);
  EXPECT_EQ(which(floats, floats, {floats, rows(DType::Float64)}), 0);
  EXPECT_EQ(which(columns(DType::Int64), columns(DType::Int64)), 3);
  EXPECT_EQ(which(columns(DType::Int64), rows(DType::Int64)), 0);
}

TEST_F(GeneratedPlugin, StridesThatLeadNowhereDoNotCount) {
  EXPECT_EQ(which(rows(DType::Float32).as_strided({1, 3}, {5, 1}, 0)), 1);
  EXPECT_EQ(which(rows(DType::Float32).as_strided({0, 3}, {1, 2}, 0)), 1);
}

TEST_F(GeneratedPlugin, DeclinesWhatNoKernelTakes) {
  EXPECT_EQ(added<double>({1}), 3);
  EXPECT_EQ(added<float>({1}), 7);
  EXPECT_EQ(added<double>({1, 1}), 7);
  EXPECT_EQ(added<double>({1}, 2), 9) << "here the kernel itself declines";
}

TEST_F(GeneratedPlugin, AFuncThatIsDefinedAlreadyIsImplemented) {
  EXPECT_THAT(runtime.op("aten::neg")(rows(DType::Float32)).values<int64_t>(), ElementsAre(42));
}

TEST_F(GeneratedPlugin, DefinitionsHaveTheirTags) {
  const char* const* tags = runtime.op("vendor::which.out").schema().tags;
  EXPECT_THAT(std::vector(tags, tags + 3),
              ElementsAre(StrEq("pointwise"), StrEq("vendor.tested"), IsNull()));
}

TEST_F(GeneratedPlugin, StubsGiveBackTheirArguments) {
  const Tensor x = rows(DType::Float32);
  const Tensor y = rows(DType::Float32);
  const auto [high, low] = runtime.op("vendor::pair.out").call<std::tuple<Tensor, Tensor>>(x, x, y);
  EXPECT_EQ(high.get(), y.get());
  EXPECT_EQ(low.get(), x.get());
  EXPECT_EQ(runtime.op("vendor::first")(1, y, x).get(), y.get());
  EXPECT_THAT(runtime.op("vendor::first.sizes").call<std::vector<int64_t>>(x, Sizes{4, 5}),
              ElementsAre(4, 5));
  EXPECT_EQ(runtime.op("namespace::a.b_c").call<std::string>("text", std::nullopt), "text");

  const Tensor shape = runtime.empty({4}, DType::Int8, Device::meta());
  EXPECT_EQ(runtime.op("vendor::first")(1, shape, shape).get(), shape.get());
}

TEST_F(GeneratedPlugin, NamesAndDefaultsStayText) {
  EXPECT_EQ(runtime.op("namespace::delete").call<std::string>(1, 2, 3, 4, 5, 6, 7),
            "[1, 2, 3, 4, 5, 6, 7]a\"b\\?\?/ */\n");
}

TEST_F(GeneratedPlugin, TheAuditCitesTheListForEachKernelThatIsUnwritten) {
  const Audit audit = runtime.audit();
  std::vector<std::string> found;
  for (const oy_finding* each : audit.findings()) {
    if (each->kind != std::string("stub") && each->kind != std::string("dangling-impl")) continue;
    found.push_back(fmt::format("{} {} {}", each->kind, each->op, each->source));
  }
  EXPECT_THAT(found,
              UnorderedElementsAre(
                  "dangling-impl aten::not_defined.out vendor.yaml:34",
                  "stub aten::not_defined.out vendor.yaml:34",
                  "stub vendor::pair.out vendor.yaml:38", "stub vendor::first vendor.yaml:40",
                  "stub vendor::first.sizes vendor.yaml:42", "stub vendor::nothing vendor.yaml:44",
                  "stub namespace::a.b_c awkward.yaml:6", "stub namespace::a_b.c awkward.yaml:8"));
}

}  // namespace
}  // namespace opyard::test
