#include "tests/plugins/examples/training.hpp"

#include <gmock/gmock.h>

#include <sstream>

#include "tests/support/files.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {

std::vector<double> training_losses(const std::string& device) {
  const Outcome outcome = run_shell("examples/train " + device, build_dir());
  EXPECT_THAT(outcome, testing::FieldsAre(0, testing::StartsWith("training on " + device), ""));
  std::vector<double> losses;
  std::istringstream words(outcome.out);
  for (std::string word; words >> word;) {
    if (word == "loss") words >> losses.emplace_back();
  }
  return losses;
}

}  // namespace opyard::test
