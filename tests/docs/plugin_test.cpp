#include <gmock/gmock.h>

#include <numeric>
#include <opyard/runtime.hpp>

namespace opyard::test {
namespace {

using testing::ElementsAre;

TEST(Docs, TheCppPluginServesEveryCaseAndAuditsClean) {
  const Runtime runtime = Runtime::from_text(
      "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n"
      "[plugins.twice]\npath = '''" TWICE_PLUGIN "'''");
  const Operator twice = runtime.op("demo::twice");
  const Tensor x = runtime.empty({3}, DType::Float32);
  std::iota(x.mutable_values<float>().begin(), x.mutable_values<float>().end(), 1.0F);

  EXPECT_STREQ(twice.schema().text, "demo::twice(Tensor x) -> Tensor");
  EXPECT_THAT(twice(x).values<float>(), ElementsAre(2, 4, 6));
  EXPECT_THAT(twice(x.as_strided({2}, {2}, 0)).values<float>(), ElementsAre(2, 6));
  EXPECT_THAT(twice(wrap_number(runtime.host(), 4)).values<int64_t>(), ElementsAre(8));
  EXPECT_EQ(twice(runtime.empty({5}, DType::Int8, Device::meta())).numel(), 5);
  const Audit audit = runtime.audit();
  ASSERT_EQ(audit.findings().size(), 1);
  EXPECT_STREQ(audit.findings()[0]->kind, "no-backward");
}

TEST(Docs, TheGeneratedPluginNeedsNoOtherForItsOwnCases) {
  const Runtime runtime =
      Runtime::from_text("[plugins.aten]\n[plugins.acme]\npath = '''" ACME_PLUGIN "'''");
  const Operator relu = runtime.op("aten::relu.out");
  const Tensor x = runtime.empty({2, 2}, DType::Float32);
  std::iota(x.mutable_values<float>().begin(), x.mutable_values<float>().end(), -1.0F);

  EXPECT_THAT(relu(x, empty_like(x)).values<float>(), ElementsAre(0, 0, 1, 2));
  EXPECT_EQ(runtime.op("acme::count").call<int64_t>(x), 2);
  EXPECT_THROW(relu(x.as_strided({2, 2}, {1, 2}, 0), empty_like(x)), Error);
}

}  // namespace
}  // namespace opyard::test
