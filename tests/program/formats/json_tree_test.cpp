#include "program/formats/json_tree.hpp"

#include <gmock/gmock.h>

#include "tests/support/errors.hpp"

namespace opyard::test {
namespace {

std::string read_back(std::string_view text) {
  return loader::JsonTree(text, "a.json").root().to_json();
}

TEST(JsonTree, NumbersKeepTheirKindAndDigits) {
  EXPECT_EQ(read_back("[-9223372036854775808,9223372036854775808,-0.0,1E2,1e-05,5e-324,1e-999]"),
            "[-9223372036854775808, 9223372036854775808, -0.0, 100.0, 1e-05, 5e-324, 0.0]");
}

TEST(JsonTree, SpacingDoesNotMatter) {
  for (const char* text : {R"({"a": null, "metadata": {"b": "\u00e9\""}})",
                           "{\"a\":null,\r\n\t\"metadata\":{\"b\":\"é\\\"\"}}\n"}) {
    EXPECT_EQ(read_back(text), R"({"a": null, "metadata": {"b": "é\""}})");
  }
}

TEST(JsonTree, RefusesWhatIsNotJson) {
  for (const char* text :
       {"", "[1,]", "[1] 2", "[NaN]", "[9e308]", "[01]", "[\"\xFF\"]", "\"\xF0"}) {
    EXPECT_THAT([&] { read_back(text); }, Fails(OY_IO_ERROR, "a.json: ", "broken")) << text;
  }
}

}  // namespace
}  // namespace opyard::test
