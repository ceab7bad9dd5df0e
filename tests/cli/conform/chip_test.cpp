// `opyard conform` on a simulated accelerator that makes the mistakes of real ones.
#include "tests/cli/conform/fixture.hpp"
#include "tests/programs/files.hpp"

namespace opyard::test {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kStreams = "options.streams = true";

class ConformChip : public ConformTest {
 protected:
  std::string chip(const std::string& fault, const std::string& setting = "") {
    return deploy("conform_chip", fault, setting);
  }

  static void expect_all_passed(const Json& all) {
    for (const Json& row : all["kernels"]) EXPECT_EQ(row["status"], "passed") << row;
  }
};

struct ChipMistake {
  std::string fault;
  std::string options;  // they choose one row, to save time
  std::string kind;
  std::string pattern;  // of a failure's message and arguments
  std::string setting{};
};

void PrintTo(const ChipMistake& mistake, std::ostream* out) { *out << mistake.fault; }

class FaultyChip : public ConformChip, public testing::WithParamInterface<ChipMistake> {
 protected:
  std::vector<std::string> failures_of(const std::string& command) const {
    const Outcome outcome = run(command + " --format json");
    const Json all = Json::parse(outcome.out);
    std::vector<std::string> failures;
    for (const Json& failure : all["kernels"].at(0)["failures"]) {
      failures.push_back(fmt::format("{}: {} Sample: {}", failure.value("kind", ""),
                                     failure.value("message", ""), failure["arguments"].dump()));
    }
    EXPECT_EQ(outcome.status, failures.empty() ? 0 : 1) << outcome;
    return failures;
  }
};

TEST_P(FaultyChip, Fails) {
  const auto& [fault, options, kind, pattern, setting] = GetParam();
  const std::string command = chip(fault, setting) + ' ' + options;
  const testing::Matcher<std::vector<std::string>> names_it =
      Contains(testing::AllOf(testing::StartsWith(kind), ContainsRegex(pattern)));
  // Whether and how a mistake of timing shows is up to the system's scheduler.
  const bool is_of_timing = kind.empty() || kind == "order" || kind == "race" || kind == "lifetime";
  std::vector<std::string> failures = failures_of(command);
  for (int retry = 0; is_of_timing && retry < 2 && !names_it.Matches(failures); ++retry) {
    failures = failures_of(command);
  }
  EXPECT_THAT(failures, names_it);
}

const auto kByName = [](const auto& test) {
  return test.param.fault + '_' + std::to_string(test.index);
};

constexpr const char* kAttention = "--quick --op scaled_dot_product_attention";

INSTANTIATE_TEST_SUITE_P(
    Arguments, FaultyChip,
    testing::Values(
        ChipMistake{"ignores_scale", kAttention, "value", "which passed, in 'scale'"},
        ChipMistake{"ignores_dropout", kAttention, "random", "same values.* in 'dropout_p'"},
        ChipMistake{"only_whole_heads", kAttention, "value", "'scale'.*,32\\]"},
        ChipMistake{"scale_unless_causal", "--op scaled_dot_product_attention", "value",
                    "is_causal=True.* scale="},
        ChipMistake{"square_dilation", "--quick --op convolution", "value", "in 'dilation'"},
        ChipMistake{"negative_dim", "--quick --op _softmax", "value", "in 'dim'.* -2"},
        ChipMistake{"bias_needs_weight", "--quick --op native_layer_norm", "value", "in 'weight'"},
        ChipMistake{"alpha_needs_tensor", "--quick --op add.Tensor", "value",
                    "a number as 'other'"},
        ChipMistake{"squares_one_block", "--quick --op mul.Tensor", "value", "share memory"},
        ChipMistake{"five_dimensions", "--quick --op copy_ --key chip", "value", "rank"},
        ChipMistake{"index_in_32_bits", "--quick --op embedding", "accepts", "4294967297"},
        ChipMistake{"dense_batches", "--quick --op bmm", "value", "layout of 'self'"},
        ChipMistake{"offset_in_16_bits", "--quick --op neg", "value", "layout of .*:far"}),
    kByName);

INSTANTIATE_TEST_SUITE_P(
    Sizes, FaultyChip,
    testing::Values(
        ChipMistake{"short_inner", "--op mm", "value", "length of dimension 1 of 'self'"},
        ChipMistake{"last_whole_tile", "--quick --op mm", "value", "size of dimension 1 of 'self'"},
        ChipMistake{"tiles_forget_alpha", "--quick --op addmm", "value",
                    "whole tiles, and 'alpha'"},
        ChipMistake{"split_sums_forget_alpha", "--op addmm", "value", "length of .*'alpha'"},
        ChipMistake{"heads_of_128", kAttention, "value", ",128\\]"},
        ChipMistake{"rows_in_16_bits", "--op _softmax", "value", "nan at .*65539"},
        ChipMistake{"index_in_16_bits", "--as-written --op embedding", "value", "151936"},
        ChipMistake{"grid_limit", "--as-written --op neg", "value", "has -?nan at \\[2057, 17\\]"},
        ChipMistake{"offset_in_24_bits", "--op bmm", "value", ":remote"},
        ChipMistake{"copy_cut", "--op copies", "copy", "to the device.* the first at 1677722"},
        ChipMistake{"copy_offset", "--op copies", "copy", "to offset 17000003"}),
    kByName);

INSTANTIATE_TEST_SUITE_P(
    Values, FaultyChip,
    testing::Values(
        ChipMistake{"one_pass_variance", "--quick --op native_layer_norm", "value", "large mean"},
        ChipMistake{"masked_row", kAttention, "value", "has -?nan .*:masked"},
        ChipMistake{"half_accumulator", "--op bmm", "value", "float16"},
        ChipMistake{"stale_weights", "--quick --op mm", "value", "cpu's has"},
        ChipMistake{"stale_large_weights", "--quick --op bmm", "", "cpu's has|new values"},
        ChipMistake{"max_from_zero", "--quick --op amax", "value", "has 0 at"},
        ChipMistake{"flushes_denormals", "--quick --op add.Tensor", "value", "float16.*:tiny"},
        ChipMistake{"partial_maximum", "--op _softmax", "value", "nan.*:outliers"}),
    kByName);

INSTANTIATE_TEST_SUITE_P(
    Order, FaultyChip,
    testing::Values(
        ChipMistake{"download_overtakes", "--op order", "order", "a copy to the host behind"},
        ChipMistake{"download_overtakes", "--quick --op mm", "order",
                    "copy\\(\\) must wait its turn"},
        ChipMistake{"copies_overtake", "--quick --op neg", "order", "must wait its turn"},
        ChipMistake{"long_download_overtakes", "--op add.Tensor", "order",
                    "a large copy to the host"},
        ChipMistake{"upload_overtakes", "--op order", "order", "from the host into what enqueued"},
        ChipMistake{"short_upload_overtakes", "--op order", "order", "of (4|200) bytes were wrong"},
        ChipMistake{"inner_copy_overtakes", "--quick --op mm", "order", "within the device right"},
        ChipMistake{"early_synchronize", "--quick --op order", "", "synchronize|SIG"},
        ChipMistake{"full_queue", "--op order", "order", "A queue that is full"},
        ChipMistake{"lost_for_good", "--op exp", "order", "the chip is lost"},
        ChipMistake{"two_engines", "--quick --op mm", "order", "another kernel"},
        ChipMistake{"reads_indices_early", "--quick --op embedding", "", "yet to write"},
        ChipMistake{"late_host_scalar", "--quick --op add.Tensor", "lifetime", "host scalars"},
        ChipMistake{"constant_register", "--quick --op add.Tensor", "",
                    "share parameters|own copy"},
        ChipMistake{"default_stream", "--quick --op neg", "order", "call->stream", kStreams},
        ChipMistake{"no_stream_wait", "--op streams", "order", "stream_wait\\(\\)", kStreams},
        ChipMistake{"early_event", "--op streams", "order", "event_is_done\\(\\)", kStreams}),
    kByName);

INSTANTIATE_TEST_SUITE_P(
    Threads, FaultyChip,
    testing::Values(ChipMistake{"shared_workspace", "--quick --op mm", "race", "own workspace"},
                    ChipMistake{"half_workspace", "--op bmm", "race", "float16"},
                    ChipMistake{"shared_bounce", "--op threads", "race", "staging buffer"}),
    kByName);

INSTANTIATE_TEST_SUITE_P(
    Fallbacks, FaultyChip,
    testing::Values(
        ChipMistake{"empty_fallback", "--quick --op fallback --key chip", "value", "has -?nan at"},
        ChipMistake{"one_empty_fallback", "--quick --op fallback --key chip", "value", "cumsum"},
        ChipMistake{"small_fallback", "--as-written --op fallback --key chip", "value", "4099"},
        ChipMistake{"layer_drops_scale", "--quick --key trace", "value", "in 'scale'"},
        ChipMistake{"layer_truncates", "--quick --key trace", "value", "aten::"}),
    kByName);

TEST_F(ConformChip, ASoundChipPasses) {
  const Json all = report(chip("none", "cpu_fallback = 'deny'") + " --quick");
  expect_all_passed(all);
  EXPECT_EQ(std::ranges::count(column(all["kernels"], "key"), "CHIP"), 31);  // with the fallback
  EXPECT_THAT(kernel_in(all, "aten::scaled_dot_product_attention", "CHIP")["unvaried"],
              testing::ElementsAre("dropout_p"));
}

TEST_F(ConformChip, ItsPlainSumsMeetTheTolerancesAtRealSizes) {
  expect_all_passed(report(chip("none") + " --op native_layer_norm"));
}

TEST_F(ConformChip, ItPassesWithStreams) {
  const std::string command = chip("none", kStreams) + " --quick --op ";
  for (const char* op : {"'driver::*'", "bmm"}) expect_all_passed(report(command + op));
}

TEST_F(ConformChip, AKernelForFloat16AloneGetsTheSamplesInThat) {
  const Json mm = report(chip("only_half") + " --quick --op mm")["kernels"][0];
  EXPECT_GT(mm["samples"]["passed"], 100);
  EXPECT_LT(mm["samples"]["declined"], 30);
}

TEST_F(ConformChip, AVariationReproduces) {
  const Json failure =
      report(chip("ignores_scale") + ' ' + kAttention, 1)["kernels"][0]["failures"].at(0);
  const Json again = report(failure["command"], 1)["kernels"][0];
  EXPECT_EQ(again["failures"], Json::array({failure}));
  EXPECT_EQ(again["samples"]["passed"], 0);
}

TEST_F(ConformChip, ALayerCanBeLeftOut) {
  const Json all = report(chip("layer_truncates") + " --quick --op fallback --skip-key trace");
  EXPECT_THAT(column(all["kernels"], "key"), testing::ElementsAre("CHIP"));
}

TEST_F(ConformChip, TheChosenDecompositionsAreCheckedOnRequest) {
  const std::string command = chip("max_from_zero") + " --quick --op amin";
  expect_error(command, 2, "no kernel that matches");
  const Json amin =
      kernel_in(report(command + " --decompositions", 1), "aten::amin", "decomposition");
  EXPECT_THAT(column(amin["failures"], "kind"), Contains("value"));
}

TEST_F(ConformChip, AdviceNamesNoPrivateOperatorAndPutsFallbacksFirst) {
  const Json next =
      report(deploy("toy_device", "none") + " --quick --skip-key driver --skip-key cpu")["next"];
  const std::vector<std::string> ops = column(next, "op");
  ASSERT_GT(ops.size(), 100);
  EXPECT_THAT(std::span(ops).first(10), testing::IsSupersetOf({"aten::mm", "aten::_softmax"}));
  EXPECT_THAT(ops, Each(testing::AllOf(testing::StartsWith("aten::"), Not(HasSubstr("backward")))));
  EXPECT_THAT(ops, Not(Contains("aten::_prelu_kernel")));
  const auto falls_back = [](const std::string& served) { return served == "fallback"; };
  EXPECT_TRUE(std::ranges::is_partitioned(column(next, "served"), falls_back));
}

TEST_F(ConformChip, AWorkloadRanksTheAdvice) {
  const std::string command = deploy("toy_device", "none") + " --key driver --op full --workload ";
  const Json next = report(command + shell_word(program_file("layers.pt2")))["next"];
  ASSERT_THAT(next, Not(IsEmpty()));
  std::vector<size_t> calls;
  for (const Json& gap : next) calls.push_back(gap["calls"]);
  EXPECT_TRUE(std::ranges::is_sorted(calls, std::greater())) << next;
  EXPECT_THAT(column(next, "op"),
              testing::AllOf(Contains("aten::mm"), Not(Contains("aten::lgamma"))));
  expect_error(command + "absent.pt2", 2, "absent.pt2");
}

}  // namespace
}  // namespace opyard::test
