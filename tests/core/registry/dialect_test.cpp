// Looking operators up by dialect.
#include <opyard/pattern.hpp>

#include "tests/plugins/fixture.hpp"

namespace opyard::test {
namespace {

class Dialects : public Operators {
 protected:
  std::function<void()> finding(Dialect dialect, const std::string& name) const {
    return [=, this] { find_in_dialect(dialect, runtime, name); };
  }
};

TEST_F(Dialects, EdgeHasOnlyWhatWritesToNoArgument) {
  const Tensor x = vector_of({1, 2});
  EXPECT_TRUE(holds(find_in_dialect(Dialect::Edge, runtime, "aten::add.Tensor")(x, x), {2, 4}));
  EXPECT_EQ(find_in_dialect(Dialect::ATen, runtime, "aten::relu_").get(),
            runtime.op("aten::relu_").get());
  EXPECT_THAT(finding(Dialect::Edge, "aten::relu_"), Fails(OY_NOT_FOUND, "Use aten::relu."));
  EXPECT_THAT(finding(Dialect::Edge, "aten::add.out"),
              Fails(OY_NOT_FOUND, "Use aten::add.Tensor."));
  EXPECT_THAT(finding(Dialect::Edge, "aten::rleu"), Fails(OY_NOT_FOUND, "\"aten::relu\""));
}

TEST_F(Dialects, ExecutionHasOutVariantsAndWhatHasNone) {
  EXPECT_NO_THROW(find_in_dialect(Dialect::Execution, runtime, "aten::add.out"));
  EXPECT_NO_THROW(find_in_dialect(Dialect::Execution, runtime, "aten::view"));
  EXPECT_THAT(finding(Dialect::Execution, "aten::relu"),
              Fails(OY_NOT_FOUND, "Use aten::relu.out."));
}

TEST_F(Dialects, ANamespaceIsInTheBackendDialectWhileAPatternIsBoundInIt) {
  const ScopedLibrary library = runtime.library();
  library.def("acme::plain(Tensor x) -> Tensor");
  const auto is_refused = Fails(OY_NOT_FOUND, "no pattern is bound in the namespace \"acme\"");
  EXPECT_THAT(finding(Dialect::Backend, "acme::plain"), is_refused);
  const oy_registration bound =
      bind_pattern_to_op(library, "acme::minus(Tensor x) -> Tensor", "aten::neg(x)");
  EXPECT_NO_THROW(find_in_dialect(Dialect::Backend, runtime, "acme::plain"));
  EXPECT_TRUE(
      holds(find_in_dialect(Dialect::Backend, runtime, "acme::minus")(vector_of({1})), {-1}));
  library.release(bound);
  EXPECT_THAT(finding(Dialect::Backend, "acme::plain"), is_refused);
}

}  // namespace
}  // namespace opyard::test
