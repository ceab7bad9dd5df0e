// A fallthrough drops a gradient in silence, so each one must be meant. That every formula is
// checked is for Conform.TheBundledPluginsPass to see.
#include "tests/plugins/aten/gradients/cases.hpp"

namespace opyard::test {
namespace {

std::vector<std::string> falling_through(const Runtime& runtime) {
  std::vector<std::string> all;
  const auto add = [](void* names, const oy_operator* op) {
    static_cast<std::vector<std::string>*>(names)->emplace_back(op->name);
  };
  check(oy_runtime_operators(runtime.get(), "aten::", add, &all));
  const auto falls_through = testing::Matches(testing::ContainsRegex("AutogradCPU +fallthrough"));
  std::vector<std::string> found;
  for (const std::string& name : all) {
    oy_value text{};
    check(oy_runtime_explain(runtime.get(), name.c_str(), &text));
    if (falls_through(value_as<std::string>(text))) {
      found.push_back(name.substr(name.rfind(':') + 1));
    }
    runtime.host()->value_release(&text);
  }
  return found;
}

TEST(GradientCoverage, OnlyOperatorsWithoutAGradientFallThrough) {
  EXPECT_THAT(falling_through(bundled_runtime()),
              testing::UnorderedElementsAreArray({"_assert_async",
                                                  "_assert_async.msg",
                                                  "_assert_tensor_metadata",
                                                  "_local_scalar_dense",
                                                  "all",
                                                  "all.dim",
                                                  "all.dims",
                                                  "any",
                                                  "any.dim",
                                                  "any.dims",
                                                  "argmax",
                                                  "argmin",
                                                  "detach",
                                                  "detach_",
                                                  "empty_like",
                                                  "full_like",
                                                  "new_empty",
                                                  "new_empty_strided",
                                                  "new_full",
                                                  "new_ones",
                                                  "new_zeros",
                                                  "nonzero",
                                                  "ones_like",
                                                  "rand_like",
                                                  "rand_like.generator",
                                                  "randint_like",
                                                  "randint_like.generator",
                                                  "randint_like.low_dtype",
                                                  "randint_like.low_generator_dtype",
                                                  "randn_like",
                                                  "randn_like.generator",
                                                  "resize_",
                                                  "view.dtype",
                                                  "zeros_like"}));
}

}  // namespace
}  // namespace opyard::test
