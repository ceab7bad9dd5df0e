#include "tests/cli/gen/fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class GenSelection : public GenTest {
 protected:
  GenSelection() {
    std::string list;
    for (const char* op : {"add.Tensor", "add.out", "add.Scalar_out", "clone.out", "mm.out", "relu",
                           "relu.out", "tan.out"}) {
      list += entry("op", op);
    }
    site.write("k.yaml", list);
    site.copy(source_dir() / "tests/programs/files/layers.pt2", "layers.pt2");
  }

  std::vector<std::string> kept(const std::string& selection) const {
    return with_status(report("opyard gen k.yaml --select " + selection), "implemented");
  }

  std::vector<std::string> kept_by_file(const std::string& text) const {
    site.write("chosen", text);
    return kept("chosen");
  }
};

TEST_F(GenSelection, NamesInEverySpelling) {
  const auto both = ElementsAre("aten::add.out", "aten::relu");
  EXPECT_THAT(kept("add.out,relu.default"), both);
  EXPECT_THAT(generated("registrations.cpp"), Not(HasSubstr("tan.out")));
  EXPECT_THAT(kept("'aten::add.out torch.ops.aten.relu.default'"), both);
  EXPECT_THAT(kept("aten.add.out --select aten::relu.default"), both);
  EXPECT_THAT(kept_by_file("\xEF\xBB\xBF# ours: two\r\n\r\nadd.out,\r\n\t\"relu.default\""), both);
  EXPECT_THAT(kept_by_file("- aten::add.out\n- relu.default"), both);
  EXPECT_THAT(kept("- < chosen"), both);
  EXPECT_THAT(kept("relu"), ElementsAre("aten::relu", "aten::relu.out"));
}

TEST_F(GenSelection, SelectedOperatorsYaml) {
  EXPECT_THAT(kept_by_file("build_features: []\n"
                           "include_all_operators: No\n"
                           "operators:\n"
                           "  aten::add: {is_root_operator: Yes}\n"
                           "  aten::relu: {include_all_overloads: No, debug_info: [a]}\n"
                           "  aten::tan.out:\n"),
              ElementsAre("aten::add.Tensor", "aten::add.out", "aten::add.Scalar_out", "aten::relu",
                          "aten::tan.out"));
  EXPECT_THAT(kept_by_file("include_all_operators: Yes"), SizeIs(8));
  EXPECT_THAT(kept_by_file("operators: {}"), IsEmpty());
}

TEST_F(GenSelection, AProgramSelectsOutVariantsAndWhatItsCompositesCall) {
  // It is aten::lift_fresh_copy that calls clone.
  EXPECT_THAT(kept("layers.pt2"),
              ElementsAre("aten::add.Tensor", "aten::add.out", "aten::clone.out", "aten::mm.out",
                          "aten::relu", "aten::relu.out"));
}

TEST_F(GenSelection, ANameThatSelectsNothingIsPointedOut) {
  site.write("ops.txt", "relu\nadd.out, aten::tann.out");
  EXPECT_THAT(run("opyard gen k.yaml --select ops.txt"),
              FieldsAre(0, HasSubstr("5 not selected"),
                        HasAll("ops.txt:2:10: aten::tann.out", "mean \"aten::tan.out\"")));
}

TEST_F(GenSelection, Mistakes) {
  expect_error("opyard gen k.yaml --select absent.txt", 2, "cannot read absent.txt");
  expect_error("opyard gen k.yaml --select absent.pt2", 2, "absent.pt2");
  expect_error("opyard gen k.yaml --select ,", 2, "names no operator");
  site.write("ops.txt", "relu\nadd, 2+2");
  expect_error("opyard gen k.yaml --select ops.txt", 2, "ops.txt:2:6: this is not an operator's");
  site.write("ops.yaml", "operators:\n  relu: {include_all_overloads: maybe}");
  expect_error("opyard gen k.yaml --select ops.yaml", 2, "ops.yaml:2:33: ", "true or false");
  site.write("ops.yaml", "operator: {}");
  expect_error("opyard gen k.yaml --select ops.yaml", 2, "ops.yaml:1:1: ", "mean \"operators\"");
}

TEST_F(GenSelection, AloneItGivesAHeaderWithFunctionalFormsAndDTypes) {
  report("opyard gen --select add.out,relu_,sum.IntList_out");
  EXPECT_THAT(generated("selection.hpp"),
              AllOf(HasAll("add.Tensor\"", "relu\"", "sum.dim_IntList\"", "BFloat16", "UInt8"),
                    Not(HasSubstr("add.Scalar"))));
  report("opyard gen --select layers.pt2");
  EXPECT_THAT(generated("selection.hpp"),
              AllOf(HasAll("::mm\"", "Float32"), Not(HasSubstr("Float16"))));
}

}  // namespace
}  // namespace opyard::test
