// Writing and reading lock files. drift_test.cpp has what the audit makes of them.
#include "tests/cli/lock_fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

using Lock = LockTest;

TEST_F(Lock, HoldsPluginsSchemasWinnersAndFusions) {
  add_base();
  site.add_puppet("acme", 2,
                  {"device npu", "fallback NPU", "kernel demo::f CPU float32",
                   "define acme::g(Tensor x) -> int", "fuse acme::g demo::f(x)"});
  site.add("options.outer.inner = [1.0, 1e100, -inf, true, 'a\"\\']\n[routes]\n'demo::f' = 'acme'");
  const std::string hash = run("sha256sum libacme.so").out.substr(0, 64);
  const std::string text = lock();
  EXPECT_THAT(text, HasAll("\nversion = 1\n", R"(
[plugins.acme]
keys = ["AutogradNPU", "NPU"]
options."outer.inner" = [1.0, 1e+100, -inf, true, "a\"\\"]
options.id = 2
)",
                           "priority = 1\nsha256 = \"" + hash + "\"\nversion = \"2.5\"\n", R"toml(
[[operators."acme::g".fusions]]
plugin = "acme"
pattern = "demo::f(x)"

[operators."demo::f"]
schema = "demo::f(Tensor x) -> int"
defined_by = "base"
on.CPU = [{ native = "acme", dtypes = ["float32"] }, { native = "base" }]
on.NPU = [{ fallback = "acme" }]

[settings]
autograd.fallback = "error"
devices = []

[end]
)toml"));
  EXPECT_THAT(drift(0), IsEmpty());
  EXPECT_THAT(run("opyard lock --out -"), FieldsAre(0, text, ""));
  EXPECT_THAT(run("opyard lock").out,
              "opyard.lock is up to date for site.toml: 2 plugins, 2 operators and 1 fusion.\n");
  EXPECT_EQ(report("opyard lock --out other.lock").at("changed"), true);
}

TEST_F(Lock, AForgottenManifestShowsInTheAdviceAndTheSummary) {
  add_base();
  lock();
  EXPECT_THAT(run("OPYARD_MANIFEST= opyard audit --lock opyard.lock").out,
              HasAll("\"base\" is gone", "Check that --manifest names the manifest"));
  EXPECT_THAT(run("OPYARD_MANIFEST= opyard lock").out,
              StartsWith("opyard.lock is written for <built-in manifest>: "));
}

TEST_F(Lock, IsTheSameFromAnotherFolderOrderAndEnvironment) {
  add_bundled_plugins();
  add_base();
  const std::string text = lock();
  EXPECT_THAT(text, AllOf(HasAll("[plugins.cpu]\nbundled = true\npriority = 0\nversion = ",
                                 "{ native = \"cpu\", dtypes = \"standard\" }"),
                          Not(HasSubstr("/"))));
  Site other;
  other.add_puppet("base", 1, {"define demo::f(Tensor x) -> int", "kernel demo::f CPU"});
  other.add("priority = 0\n[plugins.meta]\n[plugins.cpu]\n[plugins.aten]");
  other.add("[plugins.unused]\nenabled = false");
  EXPECT_TRUE(text == run("cd / && OMP_NUM_THREADS=3 LC_ALL=C opyard lock --out - --manifest " +
                          shell_word(other.manifest()))
                          .out);
}

TEST_F(Lock, TheCpuPluginRegistersTheSameForEveryInstructionSet) {
  site.add("[plugins.aten]\n[plugins.meta]\n[plugins.cpu]");
  EXPECT_THAT(lock(), HasSubstr("[[operators.\"cpu::linear_relu\".fusions]]"));
  site.add("options.max_instruction_set = 'baseline'");
  EXPECT_THAT(drift(1), ElementsAre(HasSubstr("options.max_instruction_set was not set")));
}

// No processor has both features, and most have one.
TEST_F(Lock, APluginThatNeedsCpuFeaturesIsLockedAlikeWithAndWithoutThem) {
  add_base();
  site.add_puppet("fast", 2, {"kernel demo::f CPU"});
  site.add("requires_cpu = ['sse2']");
  EXPECT_THAT(run("opyard lock"), FieldsAre(0, _, HasAll("\"fast\"", "not its kernels")));
  EXPECT_THAT(drift(0), IsEmpty());
  replace_in("opyard.lock", "sse2", "sve2");
  const std::string with_one = read_file(site.path() / "opyard.lock");
  replace_in("site.toml", "sse2", "sve2");
  EXPECT_EQ(lock(), with_one);
  EXPECT_THAT(with_one, HasSubstr("on.CPU = [{ native = \"base\" }]"));
}

TEST_F(Lock, AFailureLeavesTheOldFileAndNoOther) {
  add_base();
  const std::string before = lock();
  const std::string files = run("ls -A").out;
  site.add("options.value = 1\n[plugins.aten]");
  // The lock is now larger than the limit, and the helper's socket is not subject to it.
  expect_error("ulimit -f 8; opyard lock", 2, "opyard.lock: cannot write");
  expect_error("opyard lock --out absent/opyard.lock", 2, "Make its folder");
  expect_error("opyard lock --out site.toml", 2, "site.toml is not a lock file");
  EXPECT_EQ(run("ls -A").out, files);
  site.add_puppet("acme", 2, {"crash"});
  site.add("optional = true");
  expect_error("opyard lock", 1, "\"acme\"", "SIGABRT", "No lock was written");
  EXPECT_EQ(read_file(site.path() / "opyard.lock"), before);
}

TEST_F(Lock, IsReadAsEditorsAndGitSaveIt) {
  add_base();
  const std::string text = lock();
  std::string saved = "\xEF\xBB\xBF";
  for (const char c : text) saved += c == '\n' ? " \r\n" : std::string(1, c);
  site.write("opyard.lock", saved);
  EXPECT_THAT(drift(0), IsEmpty());
  EXPECT_EQ(run("cat opyard.lock | opyard audit --lock -").status, 0);
  EXPECT_EQ(lock(), text);
}

TEST_F(Lock, ADamagedOneIsRefusedWithItsLineAndAdvice) {
  add_base();
  const std::string text = lock();
  const std::string winner = "on.CPU = [{ native = \"base\" }]\n";
  const std::vector<std::array<std::string, 3>> damages = {
      {"version = 1", "version = 2\nnews = 1", ":4: this lock file is of format version 2"},
      {"version = 1", "version = '1'", ":4: \"version\" takes an integer"},
      {"version = 1", "", "lacks the line \"version = 1\""},
      {"[end]", "", "lacks the line [end]"},
      {text, "", "not a whole lock file"},
      {text, "{\"version\": 1}", ":1: invalid TOML"},
      {winner, "<<<<<<< HEAD\n" + winner + "=======\n>>>>>>> theirs\n", ":16: this is a merge"},
      {winner, winner + winner, ":17: invalid TOML"},
      {"native = \"base\"", "native = \"acme\"", ":16: the plugin \"acme\" has no table"},
      {"native = \"base\"", "dtypes = \"standard\"", ":16: a winner takes one of"},
      {"sha256", "sha265", "Did you mean \"sha256\"?"},
      {"schema = \"demo::f(Tensor", "schema = \"demo::f(Tensr", ":14: in the schema of demo::f"},
      {"schema = \"demo::f", "schema = \"demo::g", ":14: the schema of demo::g stands in"},
      {"schema = ", "# ", ":13: this table lacks its \"schema\""}};
  for (const auto& [from, to, message] : damages) {
    site.write("opyard.lock", text);
    replace_in("opyard.lock", from, to);
    expect_error("opyard audit --lock opyard.lock", 2, "opyard.lock", message, "`opyard lock`");
  }
  expect_error("opyard audit --lock absent.lock", 2, "absent.lock", "`opyard lock`");
  expect_error("opyard audit --lock site.toml", 2, "not a whole lock file");
  expect_error("opyard audit --lock ''", 2, "empty");

  site.write("opyard.lock", "<<<<<<< HEAD\n" + text);
  EXPECT_EQ(lock(), text);
}

}  // namespace
}  // namespace opyard::test
