#include "tests/cli/conform/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ContainsRegex;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ConformCustomOp : public ConformTest {
 protected:
  std::string with_samples(const std::string& fault, const std::string& samples) {
    site.write("vendor.samples", samples);
    return deploy("vendor", fault) + " --samples vendor.samples";
  }

  // The row of the one kernel that the options choose.
  Json row(const std::string& command, const std::string& op, const std::string& key, int status) {
    const Json all = report(fmt::format("{} --op {} --key {}", command, op, key), status);
    return kernel_in(all, "vendor::" + op, key);
  }

  static std::string message_of(const Json& findings) { return findings.at(0).at("message"); }
};

struct Mistake {
  std::string fault;
  std::string op;
  std::string key;
  std::string kind;
  std::string pattern;
};

class PlantedMistake : public ConformCustomOp, public testing::WithParamInterface<Mistake> {};

TEST_P(PlantedMistake, IsFoundFromTheSchemaAloneAndReproduces) {
  const auto& [fault, op, key, kind, pattern] = GetParam();
  const Json failure = row(deploy("vendor", fault), op, key, 1)["failures"].at(0);
  EXPECT_EQ(failure["kind"], kind);
  EXPECT_THAT(failure["message"].get<std::string>(), ContainsRegex(pattern));
  EXPECT_EQ(report(failure["command"], 1)["kernels"][0]["failures"], Json::array({failure}));
}

const auto kByFault = [](const auto& test) { return test.param.fault + '_' + test.param.key; };

INSTANTIATE_TEST_SUITE_P(
    AbstractImpl, PlantedMistake,
    testing::Values(
        Mistake{"size", "blend", "Meta", "shape", R"(result 1 has shape \[6\], but the CPU kern)"},
        Mistake{"dtype", "blend", "Meta", "dtype", "float32, but the CPU kernel's has float64"},
        Mistake{"count", "scale_each", "Meta", "shape", "has 1 item, but the CPU kernel's has 2"},
        Mistake{"refuses", "blend", "Meta", "error", "failed on a valid call: no dimension"},
        Mistake{"declines", "blend", "Meta", "error", "declined a call that the CPU kernel takes"},
        Mistake{"least", "positives", "Meta", "range", "u0 would be [01], but .* at least 2"},
        Mistake{"most", "positives", "Meta", "range", R"(has shape \[u0\], .* is from 0 to 2)"},
        Mistake{"most", "positives", "CPU", "range", R"(the Meta kernel's has \[u0\])"},
        Mistake{"same_symbol", "positives", "Meta", "shape",
                "result 1 .* u0 would be [0-9]+ here, but elsewhere in this call u0 is [0-9]+"},
        Mistake{"branches", "positives", "Meta", "error", "on fake cpu tensors, it failed .*u0"},
        Mistake{"symbol_size", "blend", "Meta", "shape",
                R"(for 'x' of shape \[s0, s1\].* result 0 has shape \[s1, s0\])"},
        Mistake{"symbol_crash", "blend", "Meta", "crash", R"(SIGABRT.* for 'x' of shape \[s0, s1)"},
        Mistake{"factory", "blank", "Meta", "shape", R"(has shape \[1\], but .* has \[0\])"},
        Mistake{"factory", "blank", "Undefined", "shape", R"(but the Meta kernel's has \[1\])"}),
    kByFault);

INSTANTIATE_TEST_SUITE_P(
    Backward, PlantedMistake,
    testing::Values(
        Mistake{"factor", "blend", "Autograd", "gradient",
                R"(derivative of result 0 at \[0, 0\] by 'w' at \[0, 0\])"},
        Mistake{"second", "blend", "Autograd", "gradient", "gives 1 for .* of result 1 .* by 'x'"},
        Mistake{
            "item", "scale_each", "Autograd", "gradient",
            "gives 6 for .* item 1 of the result .* by item 1 of 'items' .* differences give 3"},
        Mistake{"nan", "blend", "Autograd", "gradient", R"(gives nan for .* 'w' at \[0, 2\])"},
        Mistake{"unweighted", "blend", "Autograd", "gradient", "'w' .* the one that comes in"},
        Mistake{"missing", "blend", "Autograd", "gradient", "no gradient for 'bias', .* is 1\\."},
        Mistake{"alone", "blend", "Autograd", "gradient",
                "when only 'w' requires grad, it gives no gradient for 'w'"},
        Mistake{"strides", "blend", "Autograd", "gradient", "own dtypes and strides, .* for 'x'"},
        Mistake{"grad_strides", "blend", "Autograd", "gradient", "come in have gaps .* for 'w'"},
        Mistake{"grad_written", "blend", "Autograd", "mutation", "wrote to the gradient"},
        Mistake{"grad_shape", "blend", "Autograd", "error", R"("w" has shape \[7, 7\], but must)"},
        Mistake{"name", "blend", "Autograd", "error", "there is no gradient for \"bias\""},
        Mistake{"save", "blend", "Autograd", "error", "failed with them: .*no argument \"weight\""},
        Mistake{"no_backward", "blend", "Autograd", "undefined", "and no backward"},
        Mistake{"leak", "blend", "Autograd", "leak", "each call leaves 1 tensor behind"},
        Mistake{"crash", "blend", "Autograd", "crash", "SIGABRT.* in the backward"}),
    kByFault);

class RightPlugin : public ConformCustomOp, public testing::WithParamInterface<const char*> {};

TEST_P(RightPlugin, PassesWithItsKinksJumpsAndInfinities) {
  const Json all =
      report(deploy("vendor", "none", fmt::format("options.precision = '{}'", GetParam())));
  EXPECT_EQ(all["kernels"].size(), 14);
  EXPECT_THAT(column(all["kernels"], "status"), Each("passed")) << all;
  for (const Json& kernel : all["kernels"]) {
    EXPECT_THAT(kernel["notes"], IsEmpty());
    EXPECT_EQ(kernel["values_checked"], kernel["key"] == "Autograd") << kernel;
  }
}

INSTANTIATE_TEST_SUITE_P(Conform, RightPlugin,
                         testing::Values("float64", "float32", "inner_float32"),
                         [](const auto& test) { return std::string(test.param); });

TEST_F(ConformCustomOp, NamesOneWrongElementAmongThousands) {
  const std::string samples = "vendor::blend float32[100,60]:1.5..1.5 float32[100,60]";
  EXPECT_THAT(message_of(row(with_samples("element", samples), "blend", "Autograd", 1)["failures"]),
              HasAll("it gives 0 for the derivative of result 0 at [68, 19] by 'w' at [68, 19]",
                     "finite differences give 1.5."));
}

TEST_F(ConformCustomOp, FindsAWrongGradientWhereThereIsOnlyFloat32) {
  const std::string command = deploy("vendor", "item", "options.precision = 'float32'");
  EXPECT_THAT(message_of(row(command, "scale_each", "Autograd", 1)["failures"]),
              HasSubstr("in float32, it gives 6 for"));
}

TEST_F(ConformCustomOp, ASampleOnAKinkIsNotPassed) {
  const Json rough =
      row(with_samples("none", "vendor::rough float64[2]=[0,1]"), "rough", "Autograd", 1);
  EXPECT_THAT(rough["failures"], IsEmpty());
  EXPECT_THAT(rough["reason"].get<std::string>(), HasSubstr("kinks, jumps or rounding"));
}

TEST_F(ConformCustomOp, APoleWithinOneStepIsNoFault) {
  site.write("pole.samples", "aten::div.Tensor float64[2] float64[2]=[{1e-7|-3e-8|1e-5|2e-4},1]");
  const Json all =
      report("opyard conform aten --samples pole.samples --op div.Tensor --key Autograd");
  EXPECT_EQ(kernel_in(all, "aten::div.Tensor", "Autograd")["status"], "passed");
}

TEST_F(ConformCustomOp, ASampleCanExcuseAnArgument) {
  const std::string samples = "vendor::blend float32[3] float32[3] float32[3] @constant=bias";
  EXPECT_EQ(row(with_samples("missing", samples), "blend", "Autograd", 0)["status"], "passed");
}

TEST_F(ConformCustomOp, ASampleCanLoosenTheTolerance) {
  const std::string samples = "vendor::blend float64[3] float64[3] @rtol=0.01";
  EXPECT_EQ(row(with_samples("factor", samples), "blend", "Autograd", 0)["status"], "passed");
}

TEST_F(ConformCustomOp, AHangInABackwardIsOneFailure) {
  const Json blend = row(deploy("vendor", "hang") + " --timeout 2", "blend", "Autograd", 1);
  EXPECT_THAT(column(blend["failures"], "message"), ElementsAre(HasSubstr("in the backward")));
}

TEST_F(ConformCustomOp, AcceptingWhatTheKernelRefusesIsANote) {
  const std::string command = with_samples("lenient", "vendor::blend float32[2] float32[{2|3|4}]");
  EXPECT_THAT(column(row(command, "blend", "Meta", 0)["notes"], "arguments"),
              ElementsAre("float32[2] float32[3]"));
  EXPECT_THAT(run(command + " --op blend").out,
              HasAll("(Meta): note: accepts: ", "all tensors must be alike", "--sample 2"));
}

TEST_F(ConformCustomOp, RefusingSymbolicSizesIsANote) {
  EXPECT_THAT(message_of(row(deploy("vendor", "plain_sizes"), "blend", "Meta", 0)["notes"]),
              HasAll("failed for 'x' of shape [s0, 3]", "Use sym_sizes()"));
}

class ConformCustomOpOnDevice : public ConformCustomOp {
 protected:
  std::string on_toy(const std::string& fault) {
    const std::string toy =
        fmt::format("[plugins.toy]\npath = '{}'\n", fixture("toy_device").string());
    return deploy("vendor", fault, "options.device = 'toy'\n" + toy);
  }
};

TEST_F(ConformCustomOpOnDevice, FakeTensorsReportTheKernelsDevice) {
  EXPECT_EQ(message_of(row(on_toy("device"), "blend", "Meta", 1)["failures"]),
            "on fake toy:0 tensors, result 0 is on cpu, but must be on toy:0.");
}

TEST_F(ConformCustomOpOnDevice, TheBackwardRunsThere) {
  const Json all = report(on_toy("factor") + " --op blend", 1);
  EXPECT_EQ(kernel_in(all, "vendor::blend", "Meta")["status"], "passed");
  const Json backward = kernel_in(all, "vendor::blend", "Autograd");
  EXPECT_EQ(backward["device"], "toy:0");
  EXPECT_THAT(message_of(backward["failures"]), HasSubstr("by 'w' at"));
}

}  // namespace
}  // namespace opyard::test
