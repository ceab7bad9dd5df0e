// A library's operators under the manifest, reloads, the audit and the lock.
#include <filesystem>
#include <string>

#include "tests/plugins/torch_stable/fixture.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {
namespace {

class TorchStableDeployment : public testing::Test {
 protected:
  Outcome opyard(const std::string& words) const {
    return run_shell(shell_word(build_dir() / "bin/opyard") + ' ' + words, dir.path());
  }

  TempDir dir;
};

TEST_F(TorchStableDeployment, APathStartsFromTheManifestThatHoldsIt) {
  compile_stable(dir, "part/libs/a.so", "a::f", "1");
  compile_stable(dir, "other/b.so", "b::f", "2");
  const ScopedEnv other("OTHER", dir.path() / "other");
  dir.write("part/part.toml", stable_manifest({"libs/a.so", "${OTHER}/b.so"}));
  const Runtime runtime =
      Runtime::from_file(dir.write("site.toml", "include = ['part/part.toml']"));
  EXPECT_EQ(answer_of(runtime, "a::f"), 1);
  EXPECT_EQ(answer_of(runtime, "b::f"), 2);
}

TEST_F(TorchStableDeployment, ConstructorsRunOnceForAllRuntimesAndReloads) {
  const auto library = compile_stable(dir, "a.so", "a::f", "100 * runs + ++calls", "int calls;");
  const Runtime first = stable_runtime({library});
  EXPECT_EQ(answer_of(first, "a::f"), 101);
  const Runtime second = stable_runtime({library});
  first.unload_plugin("torch_stable");
  EXPECT_THAT([&] { first.op("a::f"); }, Fails(OY_NOT_FOUND, "a::f"));
  EXPECT_EQ(answer_of(second, "a::f"), 102);
  first.load_plugin("torch_stable");
  second.reload_plugin("torch_stable");
  EXPECT_EQ(answer_of(first, "a::f"), 103);
  EXPECT_EQ(answer_of(second, "a::f"), 104);
}

TEST_F(TorchStableDeployment, AReloadNoticesAChangedLibraryAndSurvivesABrokenOne) {
  const auto library = compile_stable(dir, "a.so", "a::f", "1");
  const Runtime runtime = Runtime::from_file(dir.write("site.toml", stable_manifest({"a.so"})));
  runtime.reload();
  copy_over(dir.write("broken.so", "broken"), library);
  EXPECT_THAT([&] { runtime.reload(); }, Fails(OY_PLUGIN_FAILED, "a.so", "Nothing was changed"));
  EXPECT_EQ(answer_of(runtime, "a::f"), 1);
  copy_over(compile_stable(dir, "next.so", "a::f", "2"), library);
  runtime.reload();
  EXPECT_EQ(answer_of(runtime, "a::f"), 2);

  compile_stable(dir, "moved/a.so", "a::f", "3");
  runtime.reload_file(dir.write("moved/site.toml", stable_manifest({"a.so"})));
  EXPECT_EQ(answer_of(runtime, "a::f"), 3);
}

TEST_F(TorchStableDeployment, TwoFilesMayShareANamespaceButNotAnOperator) {
  const auto first = compile_stable(dir, "first.so", "own::first", "1");
  EXPECT_EQ(answer_of(stable_runtime({first, stable_fixture()}), "own::first"), 1);
  const auto rival = compile_stable(dir, "rival.so", "own::first", "2");
  EXPECT_THAT([&] { stable_runtime({first, rival}); },
              Fails(OY_PLUGIN_FAILED, "own::first", "first.so(small.c):1", "rival.so(small.c):1"));
}

TEST_F(TorchStableDeployment, ADanglingImplIsAuditedAndRunsOnceTheManifestDefinesIt) {
  compile_stable(dir, "a.so", "a::f", "7",
                 "#define aoti_torch_library_def(...) skipped(__VA_ARGS__)\n"
                 "static int skipped() { return 0; }");
  dir.write("site.toml", stable_manifest({"a.so", stable_fixture()}));
  const Outcome audit = opyard("audit --manifest site.toml");
  EXPECT_EQ(audit.status, 1);
  EXPECT_THAT(audit.out, HasAll("dangling-impl (1)", "a.so(small.c):2: a::f has a Composite"));

  dir.write("schemas.txt", "a::f() -> int");
  dir.write("site.toml", "definitions = ['schemas.txt']\n" + stable_manifest({"a.so"}));
  EXPECT_EQ(opyard("call a::f --manifest site.toml").out, "7\n");
}

TEST_F(TorchStableDeployment, RoutesAndExclusionsChooseAmongItsKernels) {
  // It gives its argument back.
  const auto library = compile_stable(dir, "a.so", "a::f", "1", R"(
    int aoti_torch_library_init_impl(), aoti_torch_library_impl();
    static void* block;
    static void same(void) {}
    __attribute__((constructor)) static void overlay(void) {
      aoti_torch_library_init_impl("aten", "CPU", "overlay.c", 1, &block);
      aoti_torch_library_impl(block, "neg", same);
    })");
  const auto negated = [&](const std::string& more) {
    const Runtime runtime = Runtime::from_text(stable_manifest({library}) + more);
    return values_of(runtime.op("aten::neg")(vector_of({2}))).at(0);
  };
  EXPECT_EQ(negated("priority = 1"), 2);
  EXPECT_EQ(negated("priority = 1\nexclude = ['aten::neg']"), -2);
  EXPECT_EQ(negated("priority = -1\n[routes]\n'aten::neg' = 'torch_stable'"), 2);
}

TEST_F(TorchStableDeployment, ALimitOnTheSizeOfFilesIsAnErrorAndNotASignal) {
  dir.write("site.toml", stable_manifest({stable_fixture()}));
  const std::string command = shell_word(build_dir() / "bin/opyard") + " ops --manifest site.toml";
  EXPECT_THAT(run_shell("ulimit -f 8; " + command, dir.path()).err, HasAll("File too large"));
}

TEST_F(TorchStableDeployment, TheLockNoticesAChangedLibraryButNotAMovedFolder) {
  compile_stable(dir, "here/a.so", "a::f", "1");
  dir.write("here/site.toml", stable_manifest({"a.so"}));
  ASSERT_EQ(opyard("lock --manifest here/site.toml").status, 0);
  std::filesystem::rename(dir.path() / "here", dir.path() / "there");
  const std::string check = "audit --manifest there/site.toml --lock opyard.lock";
  EXPECT_EQ(opyard(check).status, 0);
  compile_stable(dir, "there/a.so", "a::f", "2");
  const Outcome changed = opyard(check);
  EXPECT_EQ(changed.status, 1);
  EXPECT_THAT(changed.out, HasAll("lock-drift (1)", "the hash of its library a.so was"));
}

}  // namespace
}  // namespace opyard::test
