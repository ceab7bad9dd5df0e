// A program that stays loaded while the runtime's plugins change.
#include "tests/programs/fixture.hpp"

namespace opyard::test {
namespace {

using ReloadedPrograms = Programs;

TEST_F(ReloadedPrograms, KeepTheirResultsAcrossAReloadAndFailWhileABackendIsAway) {
  const Runtime own = Runtime::from_text("[plugins.aten]\n[plugins.cpu]\n[plugins.meta]");
  for (const std::string name : {"layers", "fusions"}) {
    SCOPED_TRACE(name);
    const Program program(own, program_file(name + ".pt2"), Device::cpu());
    for (const char* plugin : {"cpu", "aten"}) own.reload_plugin(plugin);
    expect_recorded_outputs(program, name);
    own.unload_plugin("cpu");
    EXPECT_THAT([&] { expect_recorded_outputs(program, name); },
                testing::ThrowsMessage<Error>(HasAll("while running", "the program unloaded it")));
    own.load_plugin("cpu");
    expect_recorded_outputs(program, name);
  }
  EXPECT_EQ(own.collect(), 0);
}

TEST_F(ReloadedPrograms, ReachALaterPluginUnlessTheyHaveFusedItsOperator) {
  const Runtime own = Runtime::from_text("[plugins.aten]\n[plugins.cpu]\n[plugins.meta]");
  const auto run = [x = sample({2, 2, 7, 8})](const Program& program) {
    return values_of(Instance(program)(x)[0]);
  };
  const Program plain(own, program_file("fusions.pt2"), Device::cpu(), OY_PROGRAM_NO_OPTIMIZE);
  const Program fused(own, program_file("fusions.pt2"), Device::cpu());
  const auto before = run(plain);
  const auto fused_before = run(fused);

  own.load_plugin("wrong_relu", build_dir() / "tests/fixtures/libwrong_relu.so");
  EXPECT_NE(run(plain), before);
  EXPECT_EQ(run(fused), fused_before);
  EXPECT_NE(run(Program(own, program_file("fusions.pt2"), Device::cpu())), fused_before);
  own.unload_plugin("wrong_relu");
  EXPECT_EQ(run(plain), before);
}

}  // namespace
}  // namespace opyard::test
