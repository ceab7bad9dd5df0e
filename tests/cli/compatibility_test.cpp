#include "cli/lock/compatibility.hpp"

#include <gmock/gmock.h>

namespace opyard::test {
namespace {

std::string why(const std::string& before, const std::string& after) {
  return cli::lock::incompatibility(core::parse_schema("a::f" + before),
                                    core::parse_schema("a::f" + after));
}

TEST(Compatibility, AChangeThatEveryOldCallSurvivesIsCompatible) {
  const std::vector<std::array<const char*, 2>> changes = {
      {"(Tensor x) -> Tensor", "(Tensor x, int n=1, *, bool b=False) -> Tensor"},
      {"(Tensor x, int n) -> Tensor", "(Tensor x, int n=1) -> Tensor"},
      {"(Tensor x, int[] n) -> ()", "(Tensor? x, SymInt[]? n) -> ()"},
      {"(int[] n=[1, 1]) -> ()", "(int[2] n=1) -> ()"},
      {"(Tensor[] x) -> ()", "(Tensor?[] x) -> ()"},
      {"(*, int n) -> ()", "(int n) -> ()"},
      {"() -> Tensor?", "() -> Tensor"},
      {"() -> (Tensor, Tensor)", "() -> (Tensor values, Tensor indices)"},
      {"(Tensor(a!) x, Tensor(b) y) -> Tensor(a!)", "(Tensor(b!) x, Tensor(a) y) -> Tensor(b!)"},
      {"(Tensor! x) -> ()", "(Tensor(a!) x) -> ()"},
      {"(int n) -> ()", "(int n, ...) -> ()"}};
  for (const auto& [before, after] : changes) EXPECT_EQ(why(before, after), "") << after;
}

TEST(Compatibility, AnyOtherChangeIsNamed) {
  const std::vector<std::array<const char*, 3>> changes = {
      {"(Tensor x) -> ()", "(Tensor x, int n) -> ()", "new argument \"n\" has no default"},
      {"(Tensor x, int n=1) -> ()", "(Tensor x) -> ()", "\"n\" is gone"},
      {"(Tensor x) -> ()", "(Tensor y) -> ()", "\"x\" is gone"},
      {"(int a, int b) -> ()", "(int b, int a) -> ()", "\"a\" has moved"},
      {"(*, int a=0) -> ()", "(int n=0, *, int a=0) -> ()", "\"a\" has moved"},
      {"(int n) -> ()", "(*, int n) -> ()", "keyword-only"},
      {"(int n=1) -> ()", "(int n) -> ()", "lost its default"},
      {"(int n=1) -> ()", "(int n=2) -> ()", "the default 2, not 1"},
      {"(Tensor? x) -> ()", "(Tensor x) -> ()", "from Tensor? to Tensor"},
      {"(SymInt n) -> ()", "(int n) -> ()", "from SymInt to int"},
      {"(int[2] n) -> ()", "(int[3] n) -> ()", "from int[2] to int[3]"},
      {"() -> Tensor", "() -> Tensor?", "result 1 went"},
      {"() -> Tensor", "() -> (Tensor, Tensor)", "2 results, not 1"},
      {"() -> (Tensor a)", "() -> (Tensor b)", "\"a\" has lost"},
      {"(Tensor x) -> ()", "(Tensor(a!) x) -> ()", "\"x\" is written"},
      {"(Tensor(a) x, Tensor(b) y) -> Tensor(a)", "(Tensor(a) x, Tensor(b) y) -> Tensor(b)",
       "result 1 is aliased"},
      {"(int n, ...) -> ()", "(int n) -> ()", "..."},
      {"() -> ()", "() -> ...", "more results"}};
  for (const auto& [before, after, reason] : changes) {
    EXPECT_THAT(why(before, after), testing::HasSubstr(reason)) << after;
  }
}

}  // namespace
}  // namespace opyard::test
