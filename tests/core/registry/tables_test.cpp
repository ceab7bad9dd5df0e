// Precedence between keys, for every subset of eleven keys, observed by making real calls.
#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>
#include <set>

#include "core/audit/explain.hpp"
#include "tests/core/registry/fixture.hpp"
#include "tests/support/files.hpp"

namespace opyard::test {
namespace {

using KeySet = std::set<std::string>;
using Table = std::map<std::string, std::string>;

constexpr const char* kImplicit = key::CompositeImplicitAutograd;
constexpr const char* kExplicit = key::CompositeExplicitAutograd;
constexpr const char* kNonFunctional = key::CompositeExplicitAutogradNonFunctional;
constexpr std::array kBackends = {"CPU", "CUDA", "Meta", "PrivateUse1"};
constexpr std::array kKeys = {"CPU",         "CUDA",         "Meta",        "PrivateUse1",
                              "AutogradCPU", "AutogradCUDA", "Autograd",    "BackendSelect",
                              kImplicit,     kExplicit,      kNonFunctional};

// The rules as docs/architecture.md states them.
Table expected_table(const KeySet& keys) {
  const auto first_of = [&](const std::vector<std::string>& choices, const std::string& otherwise) {
    const auto found = std::find_first_of(choices.begin(), choices.end(), keys.begin(), keys.end());
    return found != choices.end() ? *found : otherwise;
  };
  Table table = {{"Undefined", first_of({kNonFunctional, kExplicit, kImplicit}, "missing")},
                 {"BackendSelect", first_of({"BackendSelect"}, "fallthrough")}};
  for (const std::string backend : kBackends) {
    table[backend] = first_of({backend, kNonFunctional, kExplicit, kImplicit},
                              backend == "Meta" ? "fallback" : "missing");
    const bool decomposes = !keys.contains(backend) && !keys.contains(kExplicit);
    table["Autograd" + backend] =
        first_of({"Autograd" + backend, decomposes ? kImplicit : "", "Autograd"}, "fallback");
  }
  return table;
}

class TablesTest : public DispatchTest {
 protected:
  TablesTest() {
    library.add_device_type("cuda");
    library.add_device_type("PrivateUse1");
    add_fallback("Meta");
    definition_ = define("(Tensor? x) -> Tensor");
  }

  // Registers and releases in a shuffled order, with detours, until exactly `wanted` is left.
  void move_to(const KeySet& wanted) {
    std::vector<std::string> steps(kKeys.begin(), kKeys.end());
    std::shuffle(steps.begin(), steps.end(), random_);
    for (const std::string& key : std::span(steps).first(3)) set(key, random_() % 2 == 0);
    const bool redefine = random_() % 4 == 0;
    if (redefine) library.release(definition_);
    std::shuffle(steps.begin(), steps.end(), random_);
    for (const std::string& key : steps) set(key, wanted.contains(key));
    if (redefine) definition_ = define("(Tensor? x) -> Tensor");
  }

  Table explained() const {
    Table table;
    const auto explanation = core->read([](const core::Registry& registry) {
      return core::explain(registry, *registry.find("demo::f"));
    });
    for (const core::TableRow& row : explanation.rows) {
      table[row.key] = row.candidates.empty() ? "missing" : row.candidates.front().kind;
    }
    return table;
  }

  // The built-in fallbacks note nothing, and lead to whatever the key below them has.
  void expect_calls_follow(const Table& table) {
    const std::string& select = table.at("BackendSelect");
    EXPECT_EQ(who_runs(std::nullopt), select == "fallthrough" ? table.at("Undefined") : select);
    const KeyGuard no_select = runtime.exclude(runtime.key("BackendSelect"));
    EXPECT_EQ(who_runs(std::nullopt), table.at("Undefined"));
    for (const std::string backend : kBackends) {
      EXPECT_EQ(who_runs(on(backend)), table.at(backend));
      const KeyGuard gradients = runtime.include(runtime.key("Autograd"));
      const std::string& autograd = table.at("Autograd" + backend);
      EXPECT_EQ(who_runs(on(backend)), autograd == "fallback" ? table.at(backend) : autograd);
    }
  }

  void expect_table(const KeySet& keys, const Table& expected) {
    SCOPED_TRACE(testing::PrintToString(keys));
    move_to(keys);
    EXPECT_EQ(explained(), expected);
    expect_calls_follow(expected);
  }

  std::mt19937 random_{2048};

 private:
  void set(const std::string& key, bool present) {
    if (present && !registered_.contains(key)) registered_[key] = add_kernel(key);
    if (!present && registered_.contains(key)) library.release(registered_.extract(key).mapped());
  }

  std::string who_runs(const std::optional<Tensor>& x) {
    try {
      return run(x).at(0);
    } catch (const Error& error) {
      return error.code() == OY_NOT_IMPLEMENTED ? "missing" : error.what();
    }
  }

  oy_registration definition_;
  std::map<std::string, oy_registration> registered_;
};

TEST_F(TablesTest, FollowTheRulesInAnyOrder) {
  std::vector<unsigned> subsets(1U << kKeys.size());
  std::iota(subsets.begin(), subsets.end(), 0);
  std::shuffle(subsets.begin(), subsets.end(), random_);
  for (const unsigned subset : subsets) {
    KeySet keys;
    for (size_t i = 0; i < kKeys.size(); ++i) {
      if ((subset >> i & 1U) != 0) keys.insert(kKeys[i]);
    }
    expect_table(keys, expected_table(keys));
    if (HasFailure()) return;
  }
}

TEST_F(TablesTest, MatchPyTorchInAnyOrder) {
  std::vector<std::string> lines = oracle_lines("dispatch_tables.jsonl");
  if (lines.empty()) GTEST_SKIP() << kNoOracle;
  ASSERT_EQ(lines.size(), 2048U);
  for (int round = 0; round < 2; ++round) {
    std::shuffle(lines.begin(), lines.end(), random_);
    for (const std::string& line : lines) {
      const auto row = nlohmann::json::parse(line);
      expect_table(row.at("registered").get<KeySet>(), row.at("table").get<Table>());
      if (HasFailure()) return;
    }
  }
}

}  // namespace
}  // namespace opyard::test
