// A program that stays loaded while the runtime's plugins change.
#include "tests/program/fixture.hpp"

namespace opyard::test {
namespace {

class ReloadedPrograms : public Programs {
 protected:
  static std::string fixture_plugin(const std::string& name) {
    return build_dir() / "tests/fixtures" / ("lib" + name + ".so");
  }
};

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

TEST_F(ReloadedPrograms, StayRightWhenCpuPacksForAnotherInstructionSet) {
  const Runtime own = Runtime::from_text("[plugins.aten]\n[plugins.cpu]\n[plugins.meta]");
  for (const std::string name : {"layers", "fusions"}) {
    own.load_plugin("cpu", std::nullopt, "options.winograd = true");
    const Program program(own, program_file(name + ".pt2"), Device::cpu());
    for (const char* options : {"winograd = false", "max_instruction_set = 'baseline'"}) {
      SCOPED_TRACE(name + " with " + options);
      own.load_plugin("cpu", std::nullopt, std::string("options.") + options);
      expect_recorded_outputs(program, name);
    }
  }
}

TEST_F(ReloadedPrograms, NeverGiveAPackedWeightToAnotherEdition) {
  const Runtime own = Runtime::from_text("[plugins.aten]\n[plugins.cpu]\n[plugins.meta]");
  own.load_plugin("repacking", fixture_plugin("repacking"), "options.scale = 2.0");
  const Program program(own, program_file("layers.pt2"), Device::cpu());
  int calls = 0;
  bool reloads_midway = false;
  const ScopedLibrary spy = own.library();
  spy.impl("repacking::unpack", key::CPU, [&](const Tensor&, const Tensor&) -> OrDecline<Tensor> {
    ++calls;
    if (!std::exchange(reloads_midway, false)) return decline;
    own.load_plugin("repacking", std::nullopt, "options.scale = 4.0");
    return sample({8});  // as wrong as what the new edition would make of it
  });
  own.load_plugin("plain", fixture_plugin("plain_device"));  // which costs no fusion
  expect_recorded_outputs(program, "layers");
  EXPECT_EQ(calls, 1);

  reloads_midway = true;
  expect_recorded_outputs(program, "layers");
  expect_recorded_outputs(program, "layers");
  own.unload_plugin("repacking");
  expect_recorded_outputs(program, "layers");
  EXPECT_EQ(calls, 2);
}

TEST_F(ReloadedPrograms, DropAFusionWhoseOperatorComesToMeanSomethingElse) {
  const Runtime own = Runtime::from_text("[plugins.aten]\n[plugins.cpu]\n[plugins.meta]");
  const auto bind = [&](const std::string& op) {
    own.load_plugin("repacking", fixture_plugin("repacking"),
                    "options.pattern = 'aten::relu(aten::" + op + ".Tensor(a, b))'");
  };
  bind("add");
  const Program program(own, program_file("layers.pt2"), Device::cpu());
  bind("sub");
  expect_recorded_outputs(program, "layers");
}

TEST_F(ReloadedPrograms, FailOnlyOnceTheirDevicesPluginIsOpenedAnew) {
  const Runtime own = Runtime::from_text("[plugins.aten]\n[plugins.cpu]\n[plugins.meta]");
  own.load_plugin("plain", fixture_plugin("plain_device"), "cpu_fallback = 'allow'");
  const Program on_cpu(own, program_file("layers.pt2"), Device::cpu());
  const Program on_device(own, program_file("layers.pt2"), own.device("plain"));
  Instance instance(on_device);
  const auto run = [&] { return instance(sample({2, 4}))[0].size(1); };
  own.reload_plugin("cpu");
  EXPECT_EQ(run(), 3);
  own.reload_plugin("plain");
  EXPECT_THAT(run, Fails(OY_CONFLICT, "layers.pt2", "plain", "opened anew", "Load it again"));
  expect_recorded_outputs(on_cpu, "layers");
}

TEST_F(ReloadedPrograms, ReachALaterPluginEvenIfTheyHaveFusedItsOperator) {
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
  EXPECT_NE(run(fused), fused_before);
  own.unload_plugin("wrong_relu");
  EXPECT_EQ(run(plain), before);
  EXPECT_EQ(run(fused), fused_before);
}

TEST_F(ReloadedPrograms, DoNotRunAnExcludedKernelAsPartOfAFusion) {
  const Runtime own = Runtime::from_text("[plugins.aten]\n[plugins.cpu]\n[plugins.meta]");
  const Program program(own, program_file("fusions.pt2"), Device::cpu());
  expect_recorded_outputs(program, "fusions");
  own.reload_text("[plugins.aten]\n[plugins.meta]\n[plugins.cpu]\nexclude = ['aten::convolution']");
  EXPECT_THAT([&] { expect_recorded_outputs(program, "fusions"); },
              testing::ThrowsMessage<Error>(HasAll("aten::convolution", "exclude")));
}

}  // namespace
}  // namespace opyard::test
