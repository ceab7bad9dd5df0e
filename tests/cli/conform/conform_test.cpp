#include "tests/cli/conform/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;

std::filesystem::path example(const std::string& name) {
  return build_dir() / "examples" / ("lib" + name + ".so");
}

class Conform : public ConformTest {
 protected:
  std::string scale_shift_with(const std::string& samples) {
    site.write("my samples/demo.samples", samples);
    return fmt::format("opyard conform {} --samples 'my samples/demo.samples'",
                       shell_word(example("scale_shift")));
  }
};

struct Planted {
  std::string fault;
  std::string op;
  std::string kind;
  std::string words;
};

class PlantedFault : public Conform, public testing::WithParamInterface<Planted> {};

TEST_P(PlantedFault, FailsOnlyItsKernelAndReproduces) {
  const auto& [fault, op, kind, words] = GetParam();
  const Json all = report(deploy("faulty", fault) + " --as-written --seed 7", 1);
  const std::string other = op == "aten::relu" ? "aten::fill_.Scalar" : "aten::relu";
  EXPECT_EQ(kernel_in(all, other)["status"], "passed");
  const Json failure = kernel_in(all, op)["failures"].at(0);
  EXPECT_EQ(failure["kind"], kind);
  EXPECT_THAT(failure["message"].get<std::string>(), HasSubstr(words));

  const Json again = report(failure["command"], 1)["kernels"];
  ASSERT_EQ(again.size(), 1);
  EXPECT_EQ(again[0]["failures"], Json::array({failure}));
  EXPECT_EQ(again[0]["samples"]["passed"], 0);
}

INSTANTIATE_TEST_SUITE_P(
    Conform, PlantedFault,
    testing::Values(
        Planted{"value", "aten::relu", "value", "at [16], but cpu's has"},
        Planted{"nan", "aten::relu", "value", "but cpu's has nan"},
        Planted{"shape", "aten::relu", "shape", "has shape [6], but cpu's has [2, 3]"},
        Planted{"stride", "aten::relu", "stride", "has strides [11, 1], but cpu's has [1, 6]"},
        Planted{"dtype", "aten::relu", "dtype", "has dtype int32, but cpu's has float32"},
        Planted{"mutation", "aten::relu", "mutation", "wrote to 'self', which the schema does not"},
        Planted{"late_decline", "aten::relu", "mutation", "wrote to 'self', and then declined"},
        Planted{"gaps", "aten::fill_.Scalar", "mutation", "outside the elements of 'self'"},
        Planted{"overrun", "aten::relu", "overrun",
                "4 bytes past the end of a new float32 tensor of shape [17]"},
        Planted{"unwritten", "aten::relu", "value", "nan at ["},
        Planted{"aliasing", "aten::relu", "aliasing", "the result shares memory with 'self'"},
        Planted{"not_pointwise", "aten::relu", "destination", "with 'self' (OY_DESTINATION_POINT"},
        Planted{"no_offset", "aten::relu", "destination", "wrote outside the elements of the dest"},
        Planted{"no_gaps", "aten::relu", "destination", "with gaps (OY_DESTINATION_ANY_STRIDES)"},
        Planted{"leak", "aten::relu", "leak", "each call leaves 1 tensor behind"},
        Planted{"reference", "aten::relu", "leak", "kept a reference to 'self'"},
        Planted{"borrowed", "aten::fill_.Scalar", "leak", "a reference to 'self' that it did not"},
        Planted{"error", "aten::relu", "error", "it failed on a valid call"},
        Planted{"accepts", "aten::relu", "accepts", "a result for a call that cpu refuses"},
        Planted{"schema", "aten::relu", "schema", "aten::relu(Tensor self, int n)"},
        Planted{"crash", "aten::fill_.Scalar", "crash", "SIGABRT"}),
    [](const auto& test) { return test.param.fault; });

TEST_F(Conform, ACorrectPluginPassesWithItsDeclinesCountedApart) {
  const std::string command = deploy("faulty", "none") + " --as-written";
  const Json relu = kernel_in(report(command), "aten::relu");
  EXPECT_GT(relu["samples"]["passed"], 30);
  EXPECT_GT(relu["samples"]["declined"], 18);
  EXPECT_EQ(relu["values_checked"], true);
  EXPECT_THAT(run(command), FieldsAre(0, HasSubstr("faulty: 2 passed, 0 failed, 0 not checked"),
                                      HasSubstr("[2/2] aten::relu (CPU)")));
}

TEST_F(Conform, QuickLeavesTheLargeSamplesOut) {
  const std::string command = deploy("faulty", "none") + " --op relu";
  const Json all = kernel_in(report(command), "aten::relu")["samples"];
  const Json quick = kernel_in(report(command + " --quick"), "aten::relu")["samples"];
  EXPECT_EQ(all["not_run"], 0);
  EXPECT_GT(quick["not_run"], 0);
  EXPECT_GT(quick["passed"], 50);
}

TEST_F(Conform, AsWrittenLeavesTheVariationsOut) {
  const std::string command = deploy("faulty", "none") + " --op relu --quick";
  const Json varied = kernel_in(report(command), "aten::relu")["samples"];
  const Json written = kernel_in(report(command + " --as-written"), "aten::relu")["samples"];
  EXPECT_GT(written["passed"], 30);
  EXPECT_LT(written["passed"], varied["passed"]);
  EXPECT_EQ(written["not_run"], 1);
}

TEST_F(Conform, RightKernelsPassThatAreRandomOrShareTheirResultsMemory) {
  for (const char* op : {"rand_like.generator", "exponential_", "where.default", "bincount"}) {
    const Json all = report(std::string("opyard conform aten --quick --op ") + op);
    EXPECT_THAT(column(all["kernels"], "status"), testing::Contains("passed")) << op;
  }
}

TEST_F(Conform, ACrashIsOneFailure) {
  const Json fill =
      kernel_in(report(deploy("faulty", "crash") + " --quick", 1), "aten::fill_.Scalar");
  EXPECT_EQ(fill["failures"].size(), 1);
  EXPECT_GT(fill["samples"]["not_run"], 0);
}

TEST_F(Conform, ACrashWhileThePluginClosesIsAFailure) {
  const Json all = report(deploy("faulty", "closing") + " --quick --op fill_", 1);
  EXPECT_EQ(kernel_in(all, "aten::fill_.Scalar")["status"], "passed");
  EXPECT_THAT(column(kernel_in(all, "closing", "plugin")["failures"], "kind"),
              ElementsAre("crash"));
}

TEST_F(Conform, AHangIsOneFailure) {
  const Json all = report(deploy("faulty", "hang") + " --op fill_ --timeout 0.2", 1);
  EXPECT_THAT(column(all["kernels"][0]["failures"], "kind"), ElementsAre("hang"));
}

TEST_F(Conform, AKernelThatCouldNotBeCheckedIsNotPassed) {
  const std::string command = deploy("faulty", "declines") + " --quick";
  EXPECT_THAT(
      run(command + " --junit out.xml"),
      FieldsAre(1, HasAll("1 passed, 0 failed, 1 not checked", "it declined every", "--samples"),
                HasAll("no sample checked 1 kernel", "--allow-unchecked")));
  EXPECT_THAT(read_file(site.path() / "out.xml"), HasAll(R"(failures="1")", R"(type="unreached")"));
  EXPECT_EQ(run(command + " --allow-unchecked").status, 0);
  EXPECT_THAT(run(command + " --op relu"),
              FieldsAre(1, HasSubstr("0 passed, 0 failed, 1 not checked"),
                        HasSubstr("no kernel could be checked")));
  EXPECT_THAT(run("opyard conform " + shell_word(example("dangling"))),
              FieldsAre(1, HasSubstr("its operator is not defined"), testing::_));
}

TEST_F(Conform, TheSeedChoosesTheValues) {
  const std::string command = deploy("faulty", "value") + " --quick --op relu --seed ";
  const auto message = [&](const char* seed) {
    return report(command + seed, 1)["kernels"][0]["failures"][0]["message"];
  };
  EXPECT_THAT((std::vector{message("2"), message("3"), message("4")}),
              Not(testing::Each(message("1"))));
}

TEST_F(Conform, WritesJUnitThatIsEscaped) {
  EXPECT_EQ(run(deploy("faulty", "error") + " --quick --junit out.xml").status, 1);
  const std::string xml = read_file(site.path() / "out.xml");
  EXPECT_THAT(
      xml, HasAll(R"(tests="2" failures="1" errors="0" skipped="0")",
                  R"(<testcase classname="faulty.CPU" name="aten::fill_.Scalar"></testcase>)",
                  R"(name="aten::relu"><failure type="error")", R"(&lt;&quot;a&quot; &amp; \x1b)",
                  "--op aten::relu.default"));
  EXPECT_EQ(xml.find_first_of("\x1b\xff"), std::string::npos);
}

TEST_F(Conform, TimesAKernelOnItsLargestSample) {
  const Json bench =
      report(deploy("faulty", "none") + " --as-written --op relu --bench")["kernels"][0]["bench"];
  EXPECT_EQ(bench["arguments"], "float32[1025]");
  EXPECT_GT(bench["seconds"], 0);
  EXPECT_GT(bench["cpu_seconds"], 0);
}

TEST_F(Conform, TheOpenBlasOverlayPasses) {
  if (!std::filesystem::exists(example("openblas"))) GTEST_SKIP() << "OpenBLAS is not installed";
  const Json all = report("opyard conform " + shell_word(example("openblas")));
  EXPECT_THAT(column(all["kernels"], "status"), ElementsAre("passed", "passed"));
}

// This reads every built-in sample, and shows that each operator with a kernel has some.
TEST_F(Conform, TheBundledPluginsPass) {
  // The comparison with PyTorch covers aten's composites, which take a minute here.
  // `./dev release-check` runs those, and cpu's variations.
  for (const std::string plugin : {"cpu --as-written", "meta", "aten --key Autograd"}) {
    const Json all = report("opyard conform " + plugin);
    for (const Json& kernel : all["kernels"]) {
      const bool needs_data = plugin == "meta" && kernel["op"] == "aten::_local_scalar_dense";
      const bool is_variant = kernel["reason"].get<std::string>().starts_with("it is also a comp");
      if (needs_data || is_variant) continue;
      EXPECT_EQ(kernel["status"], "passed") << kernel;
    }
  }
}

TEST_F(Conform, GuessesSamplesForACustomOperatorAndSaysThatValuesWentUnchecked) {
  EXPECT_THAT(
      run("opyard conform " + shell_word(example("scale_shift"))),
      FieldsAre(0, HasAll("but no values were compared", "2 passed, 0 failed, 0 not"), testing::_));
}

TEST_F(Conform, TheExampleCustomOperatorsPass) {
  for (const std::string name : {"activations", "cube"}) {
    const Json kernels = report("opyard conform " + shell_word(example(name)))["kernels"];
    EXPECT_THAT(column(kernels, "key"), testing::IsSupersetOf({"CPU", "Meta", "Autograd"}));
    EXPECT_THAT(column(kernels, "status"), testing::Each("passed"));
  }
}

TEST_F(Conform, ALateBiasExcusesOneRoundingOfItselfAndNoMore) {
  const auto status_for = [&](const std::string& bias, const std::string& expected) {
    const std::string sample = fmt::format(
        "aten::convolution float16[1,1,1]=[8] float16[1,1,1]=[{}] {} [1] [0] [1] False [0] 1 "
        "@addend -> float16[1,1,1]=[{}]",
        bias == "None" ? "0" : "0.25", bias, expected);
    return run("echo " + shell_word(sample) +
               " | opyard conform cpu --op convolution.default --key CPU --as-written --samples -")
        .status;
  };
  EXPECT_EQ(status_for("float16[1]=[-2]", "0.0009"), 0);
  EXPECT_EQ(status_for("float16[1]=[-2]", "0.002"), 1);
  EXPECT_EQ(status_for("None", "0.0009"), 1);
}

TEST_F(Conform, HoldsACustomOperatorToItsExpectedValues) {
  write_npy("my samples/x.npy", "(2,)", {1, 2});
  const Json all =
      report(scale_shift_with(
                 "\xEF\xBB\xBF# saved on Windows\r\n"
                 "wide = float32 | float64\r\n"
                 "demo::scale_shift $wide[2,1]{|:gaps}=[[1], [2]] 2 1 -> $wide[2,1]=[3,5]\r\n"
                 "demo::scale_shift x.npy shift=0 scale=3 -> float32[2]=[3,6.01] @atol=0.1\r\n"
                 "demo::scale_shift float32[3] 2 1 -> float32[3]\r\n"
                 "demo::scale_shift x.npy 3 0 -> float32[2]=[3,7]\r\n"),
             1);
  const Json cpu = kernel_in(all, "demo::scale_shift");
  EXPECT_EQ(cpu["samples"]["passed"], 7);  // with the calls from several threads
  EXPECT_THAT(column(cpu["failures"], "message"),
              ElementsAre(HasSubstr("has 6 at [1], but the expected one has 7")));
  EXPECT_EQ(kernel_in(all, "demo::scale_shift", "Meta")["samples"]["passed"], 7);
  EXPECT_EQ(report(cpu["failures"][0]["command"], 1)["kernels"][0]["failures"], cpu["failures"]);
}

TEST_F(Conform, AMistakeInTheSamplesNamesItsLine) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"demo::scale_shfit float32[2] 1 1", "demo::scale_shift"},
      {"float32[2] 1 1", "begins with its operator"},
      {"demo::scale_shift float32[2] 1", "'shift' is missing"},
      {"demo::scale_shift float32[2] 1 1 1", "no argument is left"},
      {"demo::scale_shift float32[2] x 1", "'scale' cannot be x"},
      {"demo::scale_shift float32[2]:gasp 1 1", "cannot be \"gasp\""},
      {"demo::scale_shift float32[2]:3..1 1 1", "is no range"},
      {"demo::scale_shift float32[-2] 1 1", "-2"},
      {"demo::scale_shift float32[2]=[1] 1 1", "takes 2 numbers"},
      {"demo::scale_shift $unray 1 1", "Did you mean \"unary\""},
      {"demo::scale_shift {float32[2] 1 1", "not closed"},
      {"demo::scale_shift absent.npy 1 1", "absent.npy"},
      {"demo::scale_shift float32[2] 1 1 ->", "give 1 result"},
      {"demo::scale_shift float32[2] 1 1 @close", "no option @close"},
      {"demo::scale_shift float32[2] 1 1 @constant=scale", "a tensor argument, not 'scale'"}};
  for (const auto& [line, words] : mistakes) {
    expect_error(scale_shift_with('\n' + line), 2, "demo.samples:2: ", words);
  }
}

TEST_F(Conform, RefusesWhatIsNotThere) {
  expect_error("opyard conform cpuu", 2, "Did you mean \"cpu\"?");
  expect_error("opyard conform ./libabsent.so", 2, "libabsent.so");
  expect_error("opyard conform cpu --op aten::rleu", 2, "Did you mean \"aten::relu\"?");
  expect_error("opyard conform cpu --timeout nan", 2, "--timeout takes a number");
  expect_error("opyard conform cpu --samples absent", 2, "cannot read absent");
  EXPECT_THAT(run("opyard conform cpu --quick --op relu --sample 9999"),
              FieldsAre(2, "", HasSubstr("--sample is 9999")));
  site.write("libtext.so", "not a plugin");
  expect_error("opyard conform libtext.so", 1, "cannot load plugin \"text\"");
}

TEST_F(Conform, ChecksADevicesDriverAndSaysWhatToWriteNext) {
  const Json all = report(deploy("toy_device", "none") + " --quick");
  EXPECT_EQ(kernel_in(all, "aten::copy_", "driver")["status"], "passed");
  EXPECT_EQ(kernel_in(all, "aten::full", "driver")["status"], "passed");
  EXPECT_EQ(kernel_in(all, "toy::twice", "TOY")["values_checked"], true);
  EXPECT_THAT(kernel_in(all, "toy::twice")["reason"].get<std::string>(),
              HasSubstr("nothing to compare with"));
  EXPECT_THAT(all["next"].get<std::vector<Json>>(),
              testing::Contains(Json{
                  {"op", "aten::mm"}, {"key", "TOY"}, {"served", "fallback"}, {"calls", nullptr}}));
}

TEST_F(Conform, FindsABrokenDriver) {
  EXPECT_THAT(run(deploy("toy_device", "copy") + " --key driver --op _to_copy"),
              FieldsAre(1, HasAll("(driver): copy: ", "the first at index 4096"), testing::_));
}

TEST_F(Conform, DoesNotBlameAKernelForItsDriver) {
  const Json all = report(deploy("toy_device", "copy") + " --key toy", 1);
  EXPECT_THAT(column(kernel_in(all, "toy::twice", "TOY")["failures"], "kind"),
              testing::AllOf(testing::Contains("copy"), testing::Each("copy")));
}

TEST_F(Conform, HoldsACustomDeviceKernelToItsCpuKernel) {
  EXPECT_THAT(run(deploy("toy_device", "value") + " --op toy::twice --device toy"),
              FieldsAre(1, HasAll("toy::twice (TOY): value: ", "but the CPU kernel's has"),
                        Not(HasSubstr("(CPU)"))));
}

TEST_F(Conform, FindsAWritePastAResultOnADevice) {
  EXPECT_THAT(run(deploy("toy_device", "overrun") + " --key toy"),
              FieldsAre(1, HasAll("(TOY): overrun: ", "as far as 12 bytes past"), testing::_));
}

TEST_F(Conform, FindsAnUnwrittenElementOnADeviceAndReproducesIt) {
  const Json all = report(deploy("toy_device", "unwritten") + " --key toy", 1);
  const Json failure = all["kernels"][0]["failures"].at(0);
  EXPECT_THAT(failure["message"].get<std::string>(), HasSubstr("nan"));
  EXPECT_EQ(report(failure["command"], 1)["kernels"][0]["failures"], Json::array({failure}));
}

TEST_F(Conform, ADriverDoesNotPassForKernelsThatAlwaysDecline) {
  const std::string command = deploy("toy_device", "declines") + " --quick";
  EXPECT_THAT(run(command), FieldsAre(1, HasSubstr("0 failed, 2 not checked"),
                                      HasSubstr("no kernel could be checked")));
  EXPECT_EQ(run(command + " --key driver --op full").status, 0);
}

TEST_F(Conform, AMisspeltKeyIsAFailure) {
  EXPECT_THAT(
      run(deploy("toy_device", "key") + " --op twice"),
      FieldsAre(1, HasSubstr("(TYO): undefined: no loaded plugin adds its key"), testing::_));
}

TEST_F(Conform, AMisspeltOperatorIsAFailure) {
  EXPECT_THAT(run(deploy("toy_device", "operator") + " --op twise"),
              FieldsAre(1, HasSubstr("(TOY): undefined: its operator is not defined"), testing::_));
}

TEST_F(Conform, PromisesNoFallbackThatTheManifestDenies) {
  EXPECT_THAT(run(deploy("toy_device", "none", "cpu_fallback = 'deny'") + " --quick").out,
              testing::AllOf(HasSubstr("cannot be called"), Not(HasSubstr("go to the CPU"))));
}

TEST_F(Conform, GivesTheReasonThatADeviceCannotStart) {
  expect_error(deploy("toy_device", "absent"), 1, "cannot start", "no toy is plugged in");
}

}  // namespace
}  // namespace opyard::test
