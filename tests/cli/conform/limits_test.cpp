#include "tests/cli/conform/fixture.hpp"
#include "tests/support/text.hpp"

namespace opyard::test {
namespace {

class SampleLimits : public ConformTest {
 protected:
  template <class... Parts>
  void expect_refused(const std::string& samples, const Parts&... parts) {
    site.write("a.samples", samples);
    expect_error("opyard conform cpu --samples a.samples", 2, parts...);
  }
};

TEST_F(SampleLimits, SamplesOfALine) {
  expect_refused("a::f " + repeat("{1|2}", 14), "a.samples:1: ", "more than 10000 samples");
}

TEST_F(SampleLimits, SamplesOfAFile) {
  expect_refused("a = " + repeat("{1|2}", 13) + repeat("\nb += $a", 30),
                 "a.samples:25: ", "more than 200000 samples");
}

TEST_F(SampleLimits, SetsAndBracesOfALine) {
  expect_refused("a::f " + repeat("{1}", 10'000), "a.samples:1: ", "more than 64 sets and braces");
}

TEST_F(SampleLimits, ExpandedText) {
  expect_refused("a = " + std::string(10'000, '1') + "\nb = " + repeat("$a", 10'000),
                 "a.samples:2: ", "more than 16 MiB");
}

TEST_F(SampleLimits, ElementsOfATensor) {
  for (const char* shape : {"[16385, 16384]", "[0, 4611686018427387904, 4]"}) {
    expect_refused(fmt::format("aten::relu float32{}", shape), "a.samples:1: ", shape,
                   "at most 268435456 elements");
  }
}

}  // namespace
}  // namespace opyard::test
