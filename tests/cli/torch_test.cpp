// What --torch does before it needs PyTorch. tests/pytorch/test_audit.py has the rest.
#include "tests/cli/fixture.hpp"

namespace opyard::test {
namespace {

class TorchOption : public CliTest {
 protected:
  void write_torch_lock(const std::string& package_lines = "") const {
    site.write("torch.lock", "# Written by `opyard lock`\nversion = 1\n[plugins.torch]\n" +
                                 package_lines + "[settings]\ntorch = [\"acme\"]\n[end]\n");
  }
};

TEST_F(TorchOption, RefusesWhatIsNoModulesName) {
  for (const std::string name : {"", "flash-attn", "acme.", "./acme.py", "[]"}) {
    expect_error("opyard audit --torch '" + name + "'", 2, '"' + name + "\" is not the name");
  }
  expect_error("opyard lock --torch acme,,other", 2, "\"\" is not the name of a module");
}

TEST_F(TorchOption, RefusesOptionsThatDoNotGoTogether) {
  expect_error("opyard audit --torch acme --workload aten::mm", 2, "--torch", "--workload");
  expect_error("opyard audit --python python3", 2, "--python", "--torch");
  expect_error("opyard lock --import-timeout 5", 2, "--import-timeout", "--torch");
}

TEST_F(TorchOption, SaysHowToChooseAPython) {
  expect_error("PATH=${PATH%%:*} opyard audit --torch acme", 2, "no \"python3\" in $PATH",
               "--python");
  expect_error("opyard audit --torch acme --python ./absent", 2, "./absent is not a program");
  expect_error("opyard lock --torch acme --python true", 2,
               "exited with status 0 before it had imported PyTorch", "--python");
}

TEST_F(TorchOption, KeepsTheTwoKindsOfLockApart) {
  write_torch_lock();
  ASSERT_EQ(run("opyard lock").status, 0);
  const std::string before = run("cat opyard.lock torch.lock").out;
  expect_error("opyard audit --lock torch.lock", 2, "torch.lock locks", "[\"acme\"]", "--torch");
  expect_error("opyard audit --torch acme --lock opyard.lock", 2, "opyard.lock locks plugins");
  expect_error("opyard lock --torch acme", 2, "opyard.lock locks plugins", "--out");
  expect_error("opyard lock --out torch.lock", 2, "torch.lock locks PyTorch packages", "--out");
  EXPECT_EQ(run("cat opyard.lock torch.lock").out, before);
}

TEST_F(TorchOption, NamesTheLineOfADamagedLock) {
  write_torch_lock("version = 2\n");
  expect_error("opyard audit --torch acme --lock torch.lock", 2, "torch.lock:4", "a string");
}

}  // namespace
}  // namespace opyard::test
