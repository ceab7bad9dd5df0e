// Tests of the cases in rules.jsonl. "def.twice" is the test Rules.def_twice, and where that file
// is present, it must also end as recorded there: well, in a warning or in an error.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tests/support/errors.hpp"

namespace opyard::test {

// For the running test.
void expect_recorded_outcome(const std::string& outcome);

// Each case whose id starts with one of these has a test in the suite "Rules". Skips without them.
void expect_tests_for(const std::vector<std::string>& prefixes);

// `Fixture` has `warnings`.
template <class Fixture>
class RecordedRules : public Fixture {
 protected:
  template <class Step, class... Parts>
  void expect_refused(const Step& step, oy_code code, const Parts&... parts) {
    EXPECT_THAT(step, Fails(code, parts...));
    refused_ = true;
  }

  // For a case that ends otherwise here on purpose. It still checks what was recorded.
  void differs_from(const std::string& recorded) { recorded_ = recorded; }

  void TearDown() override {
    const std::string outcome = refused_ ? "error" : this->warnings.empty() ? "ok" : "warning";
    EXPECT_NE(outcome, recorded_);
    expect_recorded_outcome(recorded_.empty() ? outcome : recorded_);
  }

 private:
  bool refused_ = false;
  std::string recorded_;
};

}  // namespace opyard::test
