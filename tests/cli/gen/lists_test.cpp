// Reading kernel lists and schemas.
#include "tests/cli/gen/fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

using GenLists = GenTest;

TEST_F(GenLists, AMistakeIsPlacedAndNothingIsWritten) {
  const std::string start =
      "- op: add.out\n  type_alias: {T: [Float]}\n  dim_order_alias: {D: [0]}\n  kernels:\n";
  const std::string kernel = "  - kernel_name: a::f\n";
  const std::vector<std::array<std::string, 3>> mistakes = {
      {"", "k.yaml: ", "lists no operator"},
      {"op: add.out", ":1:1: ", "must be a list of entries"},
      {"- op: [a\n- b", ":2:", "this is not YAML"},
      {"- op: a\n---\n- op: b", ":3:1: ", "second YAML document"},
      {"- op: add.out\n  kernel: []", ":2:3: ", "Did you mean \"kernels\"?"},
      {"- op: a\n  op: b", ":2:3: ", "already given on line 1"},
      {"- &x {<<: *x}", ":1:", "inside the value that it names"},
      {"- kernels: []", ":1:3: ", "neither op nor func"},
      {"- op: add.out", ":1:3: ", "has no CPU kernel"},
      {entry("op", "f(int x) -> ()"), ":1:7: ", "write func"},
      {entry("func", "f(Tensr x) -> ()"), ":1:11: ", "Did you mean \"Tensor\"?"},
      {entry("func", "'f(Tensr x) -> ()'"), ":1:12: ", "Tensr"},
      {entry("func", "f(Storage s) -> ()"), ":1:3: ", "aten::f has the type Storage"},
      {entry("func", "neg(Tensor x) -> Tensor"), ":1:3: ", "aten::neg(Tensor self) -> Tensor"},
      {entry("func", "f() -> ()") + "  tags: cor", ":3:9: ", "Did you mean \"core\"?"},
      {entry("op", "neg") + entry("op", "aten::neg.default"), ":3:3: ", "listed at k.yaml:1:3"},
      {entry("func", "f() -> ()") + entry("func", "g() -> int"), ":4:27: ", "other results"},
      {start + "  - kernel_name: a::f();", ":5:18: ", "\"f();\" is not an identifier"},
      {start + "  - kernel_name: a::new", ":5:18: ", "\"new\" is reserved"},
      {start + "  - arg_meta:", ":5:5: ", "has no name"},
      {start + kernel + kernel, ":6:18: ", "line 5 takes the same calls"},
      {start + kernel + "    arg_meta: {self: [T]}", ":6:22: ", "as in [T0, D0]"},
      {start + kernel + "    arg_meta: {self: [U, D]}", ":6:23: ", "under this entry's type_alias"},
      {start + kernel + "    arg_meta: {alpha: [T, D]}", ":6:16: ", "self, other or out"},
      {"- op: a\n  type_alias: {T: [float32]}", ":2:20: ", "Float or Double"},
      {"- op: a\n  dim_order_alias: {D: [0, 2]}", ":2:24: ", "each of 0 to 1 once"},
      {"- op: a\n  dim_order_alias: {D: [1.5]}", ":2:25: ", "not a dimension's number"},
  };
  for (const auto& [list, place, message] : mistakes) {
    site.write("k.yaml", list);
    expect_error("opyard gen k.yaml", 2, "k.yaml", place, message);
    EXPECT_FALSE(exists(site.path() / "generated")) << list;
  }
}

TEST_F(GenLists, AResultThatNoStubCanGiveIsAnErrorOnlyWithStubs) {
  for (const char* results : {"bool", "(Tensor, Tensor)"}) {
    site.write("k.yaml", entry("func", fmt::format("acme::f(Tensor x) -> {}", results)));
    expect_error("opyard gen k.yaml --stubs", 2, "k.yaml:1:3: a stub of acme::f");
    EXPECT_EQ(run("opyard gen k.yaml").status, 0);
  }
}

TEST_F(GenLists, HowAListIsSavedChangesNothing) {
  site.write("k.yaml", entry("op", "neg") + entry("op", "abs"));
  report("opyard gen k.yaml");
  site.write("k.yaml",
             "\xEF\xBB\xBF- &first\r\n  {op: neg, kernels: [{kernel_name: \"acme::f\"}]}\r\n"
             "- op: aten::abs # a comment\r\n  variants: function\r\n  <<: *first");
  const Json again = report("opyard gen k.yaml");
  for (const Json& file : again.at("files")) EXPECT_EQ(file["changed"], false);
}

TEST_F(GenLists, AnOperatorWithoutASchemaIsReportedUntilItGetsOne) {
  site.write("k.yaml", entry("op", "neg") + entry("op", "acme::twice") + entry("op", "thrice"));
  EXPECT_THAT(run("opyard gen k.yaml"),
              FieldsAre(0, HasAll("k.yaml:3:3: acme::twice has no schema", "--schemas"), ""));
  EXPECT_THAT(generated("registrations.cpp"), Not(HasSubstr("twice")));

  site.write("a.schemas", "# ours\nacme::twice(Tensor x) -> Tensor");
  site.write("b.yaml", "- func: other(Unknown x) -> ()\n- func: thrice(Tensor x) -> Tensor");
  EXPECT_THAT(
      with_status(report("opyard gen k.yaml --schemas a.schemas --schemas b.yaml"), "implemented"),
      ElementsAre("acme::twice", "aten::neg", "aten::thrice"));

  site.add("definitions = ['a.schemas']");
  EXPECT_THAT(with_status(report("opyard gen k.yaml --manifest site.toml"), "implemented"),
              ElementsAre("acme::twice"));
}

TEST_F(GenLists, SchemasThatDisagreeAreShown) {
  site.write("k.yaml", entry("op", "neg"));
  site.write("a.schemas", "neg(Tensor x) -> Tensor");
  EXPECT_THAT(run("opyard gen k.yaml --schemas a.schemas"),
              FieldsAre(0, _, HasAll("warning", "neg(Tensor x)", "neg(Tensor self)")));
  site.write("b.schemas", "\naten::neg(Tensor y) -> Tensor");
  expect_error("opyard gen k.yaml --schemas a.schemas --schemas b.schemas", 2,
               "b.schemas:2:1: aten::neg has another schema at a.schemas:1:1");
}

TEST_F(GenLists, AnEarlierBuildInTheDeploymentDoesNotTakeItsOwnDefinitions) {
  add_bundled_plugins();
  site.add_plugin("other_name", fixture("gen_vendor"));
  site.copy(source_dir() / "tests/cli/gen/vendor.yaml", "vendor.yaml");
  EXPECT_THAT(with_status(report("opyard gen vendor.yaml --manifest site.toml"), "defined"),
              Contains("vendor::which.out"));
}

TEST_F(GenLists, OptionsThatWouldBecomeCodeAreChecked) {
  site.write("2 fast-\"ops\\.yaml", entry("op", "neg"));
  expect_error("opyard gen 2* --name 'a b'", 2, "--name");
  expect_error("opyard gen 2* --key 'a b'", 2, "--key");
  expect_error("opyard gen", 2, "name a kernel list");
  report("opyard gen 2* --key NPU");
  EXPECT_THAT(generated("registrations.cpp"),
              HasAll("\"_2_fast__ops_\"", R"(Source("2 fast-\"ops\\.yaml", 1))", "\"NPU\""));
  report("opyard gen 2* --no-entry");
  EXPECT_THAT(generated("registrations.cpp"), Not(HasSubstr("OPYARD_PLUGIN")));
}

}  // namespace
}  // namespace opyard::test
