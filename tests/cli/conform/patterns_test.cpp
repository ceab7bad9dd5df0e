// `opyard conform` and `opyard audit` on plugins that bind patterns.
#include "tests/core/registry/pattern_fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

class PatternChecks : public FuserTest {
 protected:
  // "key status kind" for each row.
  std::vector<std::string> verdicts(int status) const {
    std::vector<std::string> rows;
    const Json all = report("opyard conform acme", status);
    for (const Json& row : all["kernels"]) {
      rows.push_back(row.value("key", "") + ' ' + row.value("status", ""));
      if (!row["failures"].empty()) rows.back() += ' ' + row["failures"][0].value("kind", "");
    }
    return rows;
  }

  int samples_failed(const std::string& arguments) const {
    const std::string sample = shell_word("acme::add_relu " + arguments);
    const Outcome outcome =
        run("echo " + sample + " | opyard conform acme --as-written --samples - --format json");
    return Json::parse(outcome.out)["kernels"][0]["samples"].value("failed", 0);
  }
};

TEST_F(PatternChecks, TheExamplePassesWithItsValuesCompared) {
  const Json all = report("opyard conform " + shell_word(build_dir() / "examples/libadd_relu.so"));
  ASSERT_THAT(column(all["kernels"], "status"), ElementsAre("passed"));
  EXPECT_EQ(all["kernels"][0]["values_checked"], true);
}

TEST_F(PatternChecks, AFusedKernelIsHeldAgainstItsPattern) {
  add_fuser("acme", "wrong");
  EXPECT_THAT(verdicts(1), ElementsAre("CPU failed value"));
  EXPECT_THAT(run("opyard conform acme").out, HasAll("acme::add_relu", "but the pattern's has"));
}

TEST_F(PatternChecks, SoIsAReplacement) {
  add_fuser("acme", "", "options.replacement = 'aten::abs(aten::add.Tensor(a, b))'");
  EXPECT_THAT(verdicts(1), ElementsAre("replacement failed value"));
}

TEST_F(PatternChecks, SoIsAFurtherPattern) {
  add_fuser("acme", "right", "options.second_pattern = 'aten::relu(aten::sub.Tensor(a, b))'");
  EXPECT_THAT(verdicts(1), testing::UnorderedElementsAre("CPU passed", "pattern failed value"));
}

TEST_F(PatternChecks, ANarrowArgumentThatIsWidenedExcusesNoError) {
  add_fuser("acme", "", "options.replacement = 'aten::mul.Scalar(aten::add.Tensor(a, b), 1.001)'",
            "aten::add.Tensor(a, aten::_to_copy(b, dtype=float32))");
  EXPECT_EQ(samples_failed("float32[8] bfloat16[8]"), 1);
}

TEST_F(PatternChecks, WhereFloat16OverflowsOnlyTheRightNumberIsExcused) {
  add_fuser("acme", "", "options.replacement = 'aten::sub.Tensor(a, b)'",
            "aten::sub.Tensor(aten::mul.Tensor(a, a), aten::mul.Tensor(b, b))");
  EXPECT_EQ(samples_failed("float16[1]=[300] float16[1]=[300]"), 0);
  EXPECT_EQ(samples_failed("float16[1]=[300] float16[1]=[301]"), 1);
}

TEST_F(PatternChecks, APatternAloneLeavesNothingToCheck) {
  add_fuser("acme", "");
  EXPECT_THAT(verdicts(1), ElementsAre("pattern unchecked"));
}

TEST_F(PatternChecks, AMisspeltCallIsFoundAndHarmsNoProgram) {
  add_fuser("acme", "", "", "aten::rleu(aten::add.Tensor(a, b))");
  EXPECT_THAT(verdicts(1), ElementsAre("pattern failed undefined"));
  EXPECT_THAT(run("opyard audit"),
              testing::FieldsAre(1, HasAll("dangling-impl", "Did you mean \"aten::relu\""), ""));
  EXPECT_THAT(run("opyard lower layers.pt2 --to backend").out, HasAll("its pattern is faulty"));
}

}  // namespace
}  // namespace opyard::test
