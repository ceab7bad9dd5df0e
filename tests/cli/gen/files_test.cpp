// When the generator's files are written, and when they are left alone.
#include "tests/cli/gen/fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class GenFiles : public GenTest {
 protected:
  GenFiles() {
    site.write("k.yaml", entry("op", "neg"));
    report("opyard gen k.yaml --stubs");
  }
};

TEST_F(GenFiles, OnlyThoseThatChangeAreWritten) {
  run("touch -t 200001010000 generated/*; touch -t 200101010000 mark");
  EXPECT_THAT(run("opyard gen k.yaml --stubs").out, HasSubstr("Kept generated/kernels.hpp"));
  EXPECT_EQ(run("find generated -type f -newer mark").out, "");
  site.write("k.yaml", '\n' + entry("op", "neg"));
  report("opyard gen k.yaml --stubs");
  EXPECT_EQ(run("find generated -type f -newer mark").out, "generated/registrations.cpp\n");
}

TEST_F(GenFiles, AnEditStopsAllWritingUntilItIsForced) {
  const std::string before = generated("kernels.hpp");
  const std::string edited = generated("stubs.hpp") + "int mine;\n";
  site.write("generated/stubs.hpp", edited);
  site.write("k.yaml", entry("op", "abs"));
  expect_error("opyard gen k.yaml --stubs", 2, "stubs.hpp has been edited", "--force");
  EXPECT_EQ(generated("stubs.hpp"), edited);
  EXPECT_EQ(generated("kernels.hpp"), before);

  report("opyard gen k.yaml --stubs --force");
  EXPECT_THAT(generated("stubs.hpp"), AllOf(HasSubstr("aten::abs"), Not(HasSubstr("mine"))));
}

TEST_F(GenFiles, OtherLineEndingsAreNoEdit) {
  run("sed -i 's/$/\\r/' generated/kernels.hpp");
  site.write("k.yaml", entry("op", "abs"));
  report("opyard gen k.yaml --stubs");
  EXPECT_THAT(generated("kernels.hpp"), HasSubstr("aten::abs"));
}

TEST_F(GenFiles, WhatIsInTheWayStays) {
  site.write("mine/kernels.hpp", "int mine;");
  expect_error("opyard gen k.yaml --out mine", 2, "was not written by `opyard gen`");
  site.write("other/registrations.cpp/inside", "");
  expect_error("opyard gen k.yaml --out other --force", 2, "it is not a file");
  expect_error("opyard gen k.yaml --out k.yaml", 2, "cannot make the folder");
  EXPECT_EQ(run("find mine other -type f | sort").out,
            "mine/kernels.hpp\nother/registrations.cpp/inside\n");
}

}  // namespace
}  // namespace opyard::test
