// What every command does with a file that is none, and with an output that cannot be finished.
#include <span>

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

  void expect_all_to_fail(const std::vector<std::string>& commands, const std::string& file,
                          const std::string& message) const {
    for (const std::string& command : commands) {
      EXPECT_THAT(run(fmt::format("opyard {}{} 2>&1; echo status $?", command, file)).out,
                  HasAll(file, message, "status 2"))
          << command;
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

TEST_F(CliFiles, APipeIsReadWhenItsWriterComes) {
  for (const std::string& command : std::span(readers).first(readers.size() - 1)) {
    const std::string line = "opyard " + command + "./pipe 2>&1 &\nprintf 'A\\0\\0' >pipe; wait $!";
    EXPECT_THAT(run(line), testing::FieldsAre(2, HasAll("opyard: error: ", "./pipe"), ""))
        << command;
  }
  EXPECT_EQ(run("opyard schema pipe & echo 'a::f() -> ()' >pipe; wait").out, "a::f() -> ()\n");
}

TEST_F(CliFiles, APipeIsWrittenWhenItsReaderComes) {
  for (const std::string command :
       {"call aten::ones [2] --out ", "run m.pt2 --inputs in --outputs ", "lock --out "}) {
    const std::string line = fmt::format(
        "opyard {0}pipe & cat pipe >piped; wait $! && rm -f file && "
        "opyard {0}file && cmp piped file",
        command);
    EXPECT_EQ(run(line).status, 0) << command;
  }
}

TEST_F(CliFiles, APipeThatNobodyNamedIsNotWaitedFor) {
  run("mkfifo opyard.lock");
  expect_error("opyard lock", 2, "opyard.lock is a pipe", "--out");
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
