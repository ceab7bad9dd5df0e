#include "core/support/text.hpp"

#include <gmock/gmock.h>

#include <array>

#include "core/support/policy.hpp"

namespace opyard::core {
namespace {

TEST(NearestName, FindsSlipsButNotStrangers) {
  constexpr std::array kNames = {"aten::relu", "aten::gelu", "aten::mm", "aten::convolution"};
  EXPECT_EQ(nearest_name("aten::rleu", kNames), "aten::relu");
  EXPECT_EQ(nearest_name("aten::RELU", kNames), "aten::relu");
  EXPECT_EQ(nearest_name("aten::elu", kNames), "aten::gelu");
  EXPECT_EQ(nearest_name("aten::convoltuon", kNames), "aten::convolution");
  EXPECT_EQ(nearest_name("aten::sum", kNames), "");
  EXPECT_EQ(nearest_name("vision::nms", kNames), "");
}

TEST(Printable, DefusesControlCharactersAndKeepsTheRest) {
  EXPECT_EQ(printable("a\x1b[2J\r\tb\n\xc2\x9b é"), "a\\x1b[2J\\x0d\tb\n\\x9b é");
}

TEST(Printable, ShowsWhatIsInvisibleButKeepsEveryScript) {
  EXPECT_EQ(printable("a\xe2\x80\xae!\xe2\x80\xac\xe2\x80\xa8\xef\xbb\xbf"),
            R"(a\u202e!\u202c\u2028\ufeff)");
  for (const char* text : {"שלום", "日本語", "می\u200cروم", "\U0001F600", "\U0010FFFD"}) {
    EXPECT_EQ(printable(text), text);
  }
  EXPECT_EQ(printable_line("a\tb\n"), R"(a\x09b\x0a)");
}

TEST(Printable, ShowsEachByteThatIsNotUtf8) {
  EXPECT_EQ(printable("\x9b[\xff"), R"(\x9b[\xff)");
  EXPECT_EQ(printable("\xc0\x9b"), R"(\xc0\x9b)");                  // too long a form of escape
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // a surrogate
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // past the last character
  EXPECT_EQ(printable("\xe2\x82 \xe2\x82"), R"(\xe2\x82 \xe2\x82)");
}

TEST(OperatorPattern, ANameWithoutAnOverloadCoversThemAll) {
  const auto matches = [](const char* pattern, const char* name) {
    return OperatorPattern{pattern, ""}.matches(name);
  };
  EXPECT_TRUE(matches("aten::add", "aten::add.Tensor"));
  EXPECT_FALSE(matches("aten::add", "aten::addmm"));
  EXPECT_TRUE(matches("aten::*mm", "aten::addmm.out"));
  EXPECT_FALSE(matches("aten::add.Tensor", "aten::add.Scalar"));
  EXPECT_TRUE(matches("aten::sum.default", "aten::sum"));
  EXPECT_FALSE(matches("aten::sum.default", "aten::sum.dim_IntList"));
  EXPECT_TRUE(matches("aten::sum.*", "aten::sum"));
}

TEST(NearestName, MakesNoGuessForAVeryLongName) {
  const std::vector<std::string> known = {std::string(256, 'a')};
  EXPECT_EQ(nearest_name('b' + std::string(255, 'a'), known), known[0]);
  EXPECT_EQ(nearest_name('b' + std::string(256, 'a'), known), "");
}

}  // namespace
}  // namespace opyard::core
