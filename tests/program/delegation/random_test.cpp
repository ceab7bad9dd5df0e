// A delegate that takes a random set of nodes leaves the results of random programs as they were.
#include "cli/conform/delegation/random_graph.hpp"
#include "program/run/instance.hpp"
#include "tests/plugins/fixture.hpp"
#include "tests/program/delegation/fixture.hpp"

namespace opyard::test {
namespace {

namespace graph = core::graph;

constexpr uint64_t kProgramsInEachTest = 50;
constexpr size_t kRuns = 4;

std::vector<core::Value> run_on(graph::Instance& instance, const std::vector<Tensor>& inputs) {
  std::vector<oy_value> lent;
  lent.reserve(inputs.size());
  for (const Tensor& input : inputs) lent.push_back(oy_value_tensor(input.get()));
  return instance.run(lent, {});
}

class RandomPrograms : public testing::TestWithParam<std::tuple<int, bool>> {};

TEST_P(RandomPrograms, KeepTheirResults) {
  const auto [percent, is_in_place] = GetParam();
  const std::string options = fmt::format(
      "cpu_fallback = 'deny'\noptions = {{percent = {}, "
      "in_place = {}}}",
      percent, is_in_place);
  const auto deployed = loader::deploy({.text = with_replayer(options)}, nullptr);
  const auto plain = loader::deploy({.text = with_replayer("enabled = false")}, nullptr);
  const uint64_t first = ((percent * 2) + int{is_in_place}) * kProgramsInEachTest;
  size_t delegated_runs = 0;
  for (uint64_t seed = first; seed < first + kProgramsInEachTest; ++seed) {
    const graph::Program program = cli::conform::make_random_graph(*plain, Device::cpu(), seed, {});
    const auto split = std::make_shared<graph::Executable>(*deployed, program, Device::cpu(),
                                                           core::Dialect::Execution);
    graph::Instance tested(split);
    graph::Instance reference(
        std::make_shared<graph::Executable>(*plain, program, Device::cpu(), core::Dialect::ATen));
    for (size_t run = 0; run < kRuns; ++run) {
      const auto inputs = [&] { return cli::conform::inputs_for_random_graph(program, seed, run); };
      const std::vector<core::Value> actual = run_on(tested, inputs());
      const std::vector<core::Value> wanted = run_on(reference, inputs());
      for (size_t i = 0; i < wanted.size(); ++i) {
        const auto expected = value_as<Tensor>(wanted[i].get());
        const auto output = value_as<Tensor>(actual[i].get());
        ASSERT_EQ(sizes_of(output), sizes_of(expected));
        ASSERT_TRUE(holds(output, values_of(expected), 1e-4, 1e-4))
            << "output " << i << " of program " << seed << " in run " << run;
      }
    }
    for (const graph::PartRunner& part : split->parts) delegated_runs += part.counts().runs;
  }
  EXPECT_GT(delegated_runs, kProgramsInEachTest * kRuns / 2);
}

INSTANTIATE_TEST_SUITE_P(Taking, RandomPrograms,
                         testing::Combine(testing::Values(30, 60, 85, 100), testing::Bool()));

}  // namespace
}  // namespace opyard::test
