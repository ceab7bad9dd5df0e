// What every command does with a file that is none, and with an output that cannot be finished.
#include "tests/cli/fixture.hpp"
#include "tests/support/text.hpp"

namespace opyard::test {
namespace {

class CliFiles : public CliTest {
 protected:
  CliFiles() {
    site.copy(source_dir() / "tests/programs/files/layers.pt2", "m.pt2");
    site.copy(source_dir() / "tests/programs/files/layers.inputs.safetensors", "in");
    run("mkdir folder; mkfifo pipe");
  }

  // All at once, since each waits for a pipe's other end.
  void expect_all_to_fail(const std::vector<std::string>& commands, const std::string& file,
                          const std::string& message) const {
    std::string script;
    for (size_t i = 0; i < commands.size(); ++i) {
      script += fmt::format("(opyard {}{}; echo status $?) >log{} 2>&1 &\n", commands[i], file, i);
    }
    run(script + "wait");
    for (size_t i = 0; i < commands.size(); ++i) {
      EXPECT_THAT(read_file(site.path() / fmt::format("log{}", i)),
                  HasAll(file, message, "status 2"))
          << commands[i];
    }
  }

  const std::vector<std::string> readers = {"doctor --manifest ",
                                            "audit --lock ",
                                            "audit --workload ",
                                            "schema ",
                                            "gen ",
                                            "gen --select ",
                                            "call aten::neg ",
                                            "run m.pt2 --inputs ",
                                            "conform cpu --samples ",
                                            "gen --select mm --schemas ",
                                            "lower "};
};

TEST_F(CliFiles, AFolderIsRefused) { expect_all_to_fail(readers, "./folder", "folder"); }

TEST_F(CliFiles, AnEndlessDeviceIsRefused) {
  expect_all_to_fail(readers, "/dev/zero", "opyard: error: ");
}

TEST_F(CliFiles, APipeWithoutAWriterIsRefused) {
  expect_all_to_fail({readers.begin(), readers.end() - 1}, "./pipe", "Start the writer first");
}

TEST_F(CliFiles, APipeWithoutAReaderIsRefused) {
  expect_all_to_fail(
      {"call aten::ones [2] --out ", "run m.pt2 --inputs in --outputs ", "lock --out "}, "./pipe",
      "Start the reader first");
}

TEST_F(CliFiles, AListOfOperatorsIsLimited) {
  site.write("ops.txt", repeat("a\n", 1'000'001));
  expect_error("opyard audit --workload ops.txt", 2, "ops.txt names 1000001 operators",
               "the limit is 1000000");
}

TEST_F(CliFiles, AnOutputThatCannotBeFinishedLeavesTheOldOneAlone) {
  site.write("k.yaml", "- op: neg\n  kernels: [{kernel_name: acme::neg}]");
  for (const char* command :
       {"call aten::ones [2] --out folder/kernels.hpp", "lock --out folder/kernels.hpp",
        "run m.pt2 --inputs in --outputs folder/kernels.hpp",
        "run m.pt2 --inputs in --trace folder/kernels.hpp", "gen k.yaml --force --out folder",
        "conform cpu --op aten::neg --junit folder/kernels.hpp"}) {
    site.write("folder/kernels.hpp", "# Written by `opyard lock`");
    // Through a pipe, which the limit does not apply to.
    EXPECT_THAT(
        run(fmt::format("(ulimit -f 0; opyard {}; echo status $?) 2>&1 | cat", command)).out,
        HasAll("kernels.hpp: cannot write it", "ulimit -f", "status 2"))
        << command;
    EXPECT_EQ(run("ls -A folder; cat folder/*").out, "kernels.hpp\n# Written by `opyard lock`");
  }
}

TEST_F(CliFiles, OfSeveralOutputsNoneIsReplacedUnlessAllAre) {
  site.write("folder/values.npy", "old");
  write_npy("x.npy", "(3,)", {3, 1, 2});
  expect_error("opyard call aten::sort x.npy --out folder/values.npy --out /dev/full", 2,
               "/dev/full");
  EXPECT_EQ(run("ls -A folder; cat folder/*").out, "values.npy\nold");
}

}  // namespace
}  // namespace opyard::test
