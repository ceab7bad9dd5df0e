// Runs each fuzz target on its seeds, and on the inputs that once made it fail.
#include <gtest/gtest.h>

#include "tests/fuzz/target.hpp"
#include "tests/support/files.hpp"

namespace opyard::fuzz {
namespace {

void replay(const Target& target, const std::string& name) {
  for (size_t parser = 0; parser < target.size(); ++parser) {
    size_t accepted = 0;
    for (const std::string& seed : seeds_of(target, parser)) {
      EXPECT_NO_THROW(accepted += run(target, seed) ? 1 : 0) << seed;
    }
    EXPECT_GT(accepted, 0) << "no seed gets through " << target[parser].name;
  }
  const std::filesystem::path folder = test::source_dir() / "tests/fuzz/regressions";
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
    if (!file.filename().native().starts_with(name)) continue;
    EXPECT_NO_THROW(run(target, test::read_file(file))) << file;
  }
}

TEST(FuzzReplay, Binaries) { replay(binaries(), "binaries"); }
TEST(FuzzReplay, Languages) { replay(languages(), "languages"); }
TEST(FuzzReplay, Lists) { replay(lists(), "lists"); }
TEST(FuzzReplay, Manifests) { replay(manifests(), "manifests"); }
TEST(FuzzReplay, Programs) { replay(programs(), "programs"); }

}  // namespace
}  // namespace opyard::fuzz
