// The same through the C ABI, from plugins, whose registrations are staged.
#include "tests/core/autograd/fixture.hpp"

namespace opyard::test {
namespace {

using testing::Contains;
using testing::ElementsAre;

class FromPlugins : public AutogradTest {
 protected:
  static std::string plugin(const std::string& name, const Names& parts) {
    std::string table = "[plugins." + name + "]\npath = '''" OPYARD_ADDER "'''\n";
    for (const std::string& part : parts) table += "options." + part + " = true\n";
    return table;
  }

  void deploy(const std::string& plugins) { runtime = load(&warnings, plugins); }
};

TEST_F(FromPlugins, OneAddsToAnothersOperatorInEitherOrder) {
  for (const std::string definer : {"a", "z"}) {
    warnings.clear();
    deploy(plugin(definer, {"custom"}) + plugin("m", {"impl", "gradients"}));
    const Tensor x = leaf({3});
    backward(times(runtime.op("demo::f")(x), 5));
    EXPECT_THAT(slopes(x), ElementsAre(5));
    EXPECT_THAT(warnings, ElementsAre("m: backward ran"));
  }
}

TEST_F(FromPlugins, ASecondImplFailsItsPluginUnlessTheManifestExcludesOne) {
  const std::string first = plugin("a", {"custom", "impl"});
  const std::string second = plugin("b", {"impl"});
  EXPECT_THAT([&] { deploy(first + second); },
              Fails(OY_PLUGIN_FAILED, "already has one from plugin \"a\"", "adder.c:"));
  const std::string excluded = "exclude = ['demo::f']\n";
  const Names manifests = {first + excluded + second, first + second + excluded};
  for (const std::string& plugins : manifests) {
    deploy(plugins);
    EXPECT_THAT(values_of(runtime.op("demo::f")(vector({3}))), ElementsAre(3));
  }
}

TEST_F(FromPlugins, AnOperatorThatNobodyDefinesIsForTheAudit) {
  deploy(plugin("a", {"impl", "gradients"}));
  EXPECT_THAT(findings(), ElementsAre("dangling-impl demo::f", "dangling-impl demo::f"));
}

TEST_F(FromPlugins, ABackwardThatALaterDefinitionDoesNotSuitIsNeverCalled) {
  deploy(plugin("a", {"impl", "gradients"}) + plugin("z", {"view"}));
  EXPECT_THAT(findings(), Contains("schema-mismatch demo::f"));
  warnings.clear();
  EXPECT_THAT([&] { backward(runtime.op("demo::f")(leaf({3}))); },
              Fails(OY_GRADIENT_FAILED, "demo::f", "has no backward"));
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_F(FromPlugins, TheProgramCannotDestroyAPluginsOperator) {
  deploy(plugin("a", {"custom", "impl"}));
  EXPECT_THAT(findings(), ElementsAre("no-meta demo::f", "no-backward demo::f"));
  const ScopedLibrary own = runtime.library();
  EXPECT_THAT([&] { CustomOp::find(own, "demo::f").destroy(); },
              Fails(OY_NOT_FOUND, "plugin \"a\""));
}

}  // namespace
}  // namespace opyard::test
