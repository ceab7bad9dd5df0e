#include "tests/cli/conform/fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class ConformOfDelegates : public ConformTest {
 protected:
  Json check(const std::string& op, int status, const std::string& fault,
             const std::string& setting = "") {
    const std::string command = deploy("replayer", fault, setting);
    return kernel_in(report(fmt::format("{} --quick --op {}", command, op), status),
                     op.substr(0, op.find(".default")), "delegate");
  }
};

TEST_F(ConformOfDelegates, ARightOnePassesOnGeneratedGraphs) {
  EXPECT_EQ(check("graphs", 0, "", "options.in_place = true")["samples"]["passed"], 24);
}

TEST_F(ConformOfDelegates, AWrongOperatorFailsAlone) {
  EXPECT_THAT(check("aten::tanh.default", 1, "", "options.wrong = 'aten::tanh'").dump(),
              HasSubstr("cpu's has"));
}

TEST_F(ConformOfDelegates, AWrongOperatorFailsInAGraphThatIsListed) {
  EXPECT_THAT(check("graphs", 1, "", "options.wrong = 'aten::tanh'").dump(),
              HasAll("cpu's has", "aten::tanh("));
}

TEST_F(ConformOfDelegates, APartThatIsRightOnlyOnceFails) {
  EXPECT_THAT(check("graphs", 1, "forgetful").dump(), HasSubstr("cpu's has"));
}

TEST_F(ConformOfDelegates, ABlobThatDoesNotLoadFails) {
  EXPECT_THAT(check("graphs", 1, "load").dump(), HasSubstr("a bad smell"));
}

TEST_F(ConformOfDelegates, AnOperatorThatIsWrongOnlyFromItsBlobFails) {
  EXPECT_THAT(check("aten::tanh.default", 1, "lossy_load").dump(), HasSubstr("cpu's has"));
}

TEST_F(ConformOfDelegates, AFailedCompileFailsWhateverTheManifestAllows) {
  EXPECT_THAT(check("graphs", 1, "compile", "cpu_fallback = 'allow'").dump(), HasSubstr("licence"));
}

}  // namespace
}  // namespace opyard::test
