#include "tests/cli/gen/fixture.hpp"
#include "tests/support/text.hpp"

namespace opyard::test {
namespace {

class GenLimits : public GenTest {
 protected:
  template <class... Parts>
  void expect_refused(const std::string& list, const Parts&... parts) {
    site.write("k.yaml", list);
    expect_error("opyard gen k.yaml", 2, parts...);
  }

  // Each line holds the one before it ten times.
  static std::string aliases_of(const std::string& value, int lines) {
    std::string text = "- &a0 " + value + '\n';
    for (int n = 0; n < lines; ++n) {
      text += fmt::format("- &a{} [{}]\n", n + 1, repeat(fmt::format("*a{},", n), 10));
    }
    return text;
  }
};

TEST_F(GenLimits, ValuesBehindAliases) {
  expect_refused(aliases_of("x", 30), "k.yaml:8:", "5679013 values", "limits are 5000000");
  expect_error("opyard gen --select k.yaml", 2, "k.yaml:8:", "limits are 5000000");
}

TEST_F(GenLimits, TextBehindAliases) {
  expect_refused(aliases_of(std::string(10'000, 'x'), 5), "k.yaml:6:", "311110000 bytes",
                 "256 MiB");
}

TEST_F(GenLimits, CommasAndBrackets) {
  expect_refused(std::string(5'000'001, '['), "k.yaml: it has 5000001 commas", "limit is 5000000");
}

TEST_F(GenLimits, Depth) {
  expect_refused(repeat("- ", 10'000), "k.yaml:1:129: ", "more than 64 deep");
}

TEST_F(GenLimits, Merges) {
  std::string list = "- op: a\n  variants:\n  - &m0 {}\n";
  for (int n = 0; n < 64; ++n) list += fmt::format("  - &m{} {{<<: *m{}}}\n", n + 1, n);
  expect_refused(list + "  <<: *m64", "k.yaml:4:", "more than 64 merges");
}

TEST_F(GenLimits, AStrayCommaIsNoEndlessRowOfDocuments) {
  expect_refused("[],", "k.yaml:1:3: ", "no value can start here");
}

TEST_F(GenLimits, KernelsOfAnEntry) {
  expect_refused("- op: a\n  kernels: [" + repeat("k,", 4097) + ']',
                 "k.yaml:2:", "4097 kernels, and the limit is 4096");
}

TEST_F(GenLimits, NamesOfASelection) {
  site.write("names.txt", repeat("a\n", 200'001));
  expect_error("opyard gen --select names.txt", 2, "names.txt:200001:", "at most 200000 names");
}

}  // namespace
}  // namespace opyard::test
