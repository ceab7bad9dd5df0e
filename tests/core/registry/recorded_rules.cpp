#include "tests/core/registry/recorded_rules.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/support/files.hpp"

namespace opyard::test {
namespace {

std::map<std::string, std::string> outcomes_by_id() {
  std::map<std::string, std::string> outcomes;
  for (const std::string& line : oracle_lines("rules.jsonl")) {
    const auto rule = nlohmann::json::parse(line);
    outcomes[rule.at("id")] = rule.at("outcome");
  }
  return outcomes;
}

std::string test_name(std::string id) { return id.replace(id.find('.'), 1, "_"); }

}  // namespace

void expect_recorded_outcome(const std::string& outcome) {
  const auto recorded = outcomes_by_id();
  if (recorded.empty()) return;
  const std::string name = testing::UnitTest::GetInstance()->current_test_info()->name();
  const auto rule =
      std::ranges::find(recorded, name, [](const auto& each) { return test_name(each.first); });
  ASSERT_NE(rule, recorded.end()) << "no case is recorded for " << name;
  EXPECT_EQ(outcome, rule->second);
}

void expect_tests_for(const std::vector<std::string>& prefixes) {
  const auto recorded = outcomes_by_id();
  if (recorded.empty()) GTEST_SKIP() << kNoOracle;
  std::set<std::string> untested;
  for (const auto& rule : recorded) {
    for (const std::string& prefix : prefixes) {
      if (rule.first.starts_with(prefix)) untested.insert(test_name(rule.first));
    }
  }
  ASSERT_THAT(untested, testing::Not(testing::IsEmpty()));
  const auto& tests = *testing::UnitTest::GetInstance();
  for (int i = 0; i < tests.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *tests.GetTestSuite(i);
    if (suite.name() != std::string("Rules")) continue;
    for (int j = 0; j < suite.total_test_count(); ++j) untested.erase(suite.GetTestInfo(j)->name());
  }
  EXPECT_THAT(untested, testing::IsEmpty());
}

}  // namespace opyard::test
