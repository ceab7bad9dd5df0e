// A plugin runs on the libraries that came with it, whatever else is loaded.
#include <dlfcn.h>

#include <cfenv>
#include <cfloat>

#include "tests/loader/linking/fixture.hpp"

namespace opyard::test {
namespace {

using OwnLibraries = LinkingTest;
using ProgramsLibrary = std::unique_ptr<void, int (*)(void*)>;

TEST_F(OwnLibraries, TwoVendorsMayUseOneName) {
  compile_helper("a", 1);
  compile_helper("b", 2);
  compile_helper("c", 1);
  EXPECT_EQ(answer_of(compile_plugin("a", "help()", "libhelp.so.1"))(), 1);
  EXPECT_EQ(answer_of(compile_plugin("b", "help()", "libhelp.so.1"))(), 2);
  EXPECT_EQ(answer_of(compile_plugin("c", "help()", "libhelp.so.1"))(), 1);
}

TEST_F(OwnLibraries, AlsoBehindALibraryThatBothHave) {
  compile_helper("a", 1);
  compile_helper("b", 2);
  const Path first = compile_indirect_plugin("a");
  create_symlink(dir.path() / "a/libmiddle.so", dir.path() / "b/libmiddle.so");
  EXPECT_EQ(answer_of(first)(), 1);
  EXPECT_EQ(answer_of(dir.copy(first, "b/libplugin.so"))(), 2);
}

TEST_F(OwnLibraries, AlsoForWhatTheyOpenLater) {
  compile_helper("a", 1);
  compile_helper("b", 2);
  const Function first = answer_of(compile("a/libplugin.so", kOpener));
  const Function second = answer_of(compile("b/libplugin.so", kOpener));
  const Function without = answer_of(compile("c/libplugin.so", kOpener));
  EXPECT_THAT((std::array{first(), second(), first(), second(), without()}),
              testing::ElementsAre(1, 2, 1, 2, -1));
}

TEST_F(OwnLibraries, TwoPluginsThatOpenOneFileShareIt) {
  compile("libbase.so", "int base(void) { return 1; }");
  compile("libhelp.so.1", "int ask(void) { static int calls; return ++calls; }", "libbase.so");
  EXPECT_EQ(answer_of(compile("libfirst.so", kOpener, "libbase.so"))(), 1);
  EXPECT_EQ(answer_of(compile("libsecond.so", kOpener, "libbase.so"))(), 2);
}

TEST_F(OwnLibraries, DlerrorGivesTheLinkersReasonOnce) {
  const Path plugin = compile("libplugin.so", R"(
    #include <dlfcn.h>
    #include <string.h>
    int answer(void) {
      if (dlopen("libabsent.so", RTLD_NOW)) return 1;
      const char* reason =
          "libabsent.so: cannot open shared object file: No such file or directory";
      if (strcmp(dlerror(), reason) != 0) return 2;
      return dlerror() ? 3 : !dlopen("libm.so.6", RTLD_NOW) || dlerror() ? 4 : 0;
    })");
  EXPECT_EQ(answer_of(plugin)(), 0);
}

TEST_F(OwnLibraries, OneThatIsMissingOrDamagedIsNamed) {
  const Path helper = compile_helper("a", 1);
  const Path plugin = compile_plugin("a", "help()", "libhelp.so.1");
  EXPECT_EQ(answer_of(plugin)(), 1);
  const Path other = dir.copy(plugin, "b/libplugin.so");
  EXPECT_THAT([&] { answer_of(other); }, Fails(OY_PLUGIN_FAILED, "libhelp.so.1: cannot open"));
  dir.write("b/libhelp.so.1", read_file(helper).substr(0, 5000));
  EXPECT_THAT([&] { answer_of(other); }, Fails(OY_PLUGIN_FAILED, "b/libhelp.so.1", "truncated"));
}

TEST_F(OwnLibraries, ComeBeforeTheProgramsOfThatNameOrWithThoseSymbols) {
  compile_helper("a", 2);
  const Path linker = compile_plugin("a", "help()", "libhelp.so.1");
  const Path opener = compile("a/libopener.so", kOpener);
  int round = 0;
  for (const char* name : {"libhelp.so.1", "libother.so"}) {
    const Path theirs = compile_helper("program", 1, name);
    for (const int scope : {RTLD_LOCAL, RTLD_GLOBAL}) {
      const ProgramsLibrary library(dlopen(theirs.c_str(), RTLD_NOW | scope), dlclose);
      for (const Path& plugin : {linker, opener}) {
        const Path folder = std::to_string(++round);
        dir.copy(dir.path() / "a/libhelp.so.1", folder / "libhelp.so.1");
        EXPECT_EQ(answer_of(dir.copy(plugin, folder / "libplugin.so"))(), 2) << round;
      }
      EXPECT_EQ(reinterpret_cast<Function>(dlsym(library.get(), "ask"))(), 1);
    }
  }
}

TEST_F(OwnLibraries, TheProgramKeepsItsOwnAndSharesTheSameFile) {
  const Path theirs =
      compile("a/libcount.so", "int help(void) { static int calls; return ++calls; }");
  const ProgramsLibrary library(dlopen(theirs.c_str(), RTLD_NOW), dlclose);
  EXPECT_EQ(reinterpret_cast<Function>(dlsym(library.get(), "help"))(), 1);
  const Path plugin = compile_plugin("a", "help()", "libcount.so");
  EXPECT_EQ(answer_of(plugin)(), 2);
  compile_helper("b", 9, "libcount.so");
  EXPECT_EQ(answer_of(dir.copy(plugin, "b/libplugin.so"))(), 9);
  EXPECT_EQ(ProgramsLibrary(dlopen("libcount.so", RTLD_NOW), dlclose), library);
}

// Stands for a program with a copy relocation: the library uses the program's variable.
TEST_F(OwnLibraries, ALibraryOfTheProgramsHasOneOfEachVariable) {
  const Path program = compile("libprogram.so", "int setting = 5;");
  const Path both = compile("libboth.so", "int setting = 1; int get(void) { return setting; }");
  const ProgramsLibrary global(dlopen(program.c_str(), RTLD_NOW | RTLD_GLOBAL), dlclose);
  const ProgramsLibrary library(dlopen(both.c_str(), RTLD_NOW), dlclose);
  const char* source = R"(
    extern int setting, get(void);
    int answer(void) { return 10 * setting + get(); })";
  EXPECT_EQ(answer_of(compile("libplugin.so", source, "libboth.so"))(), 55);
}

TEST_F(OwnLibraries, APluginThatTheProgramHasOpenedIsNotLoadedTwice) {
  compile_helper("a", 1);
  const Path plugin = compile_plugin("a", "help()", "libhelp.so.1");
  const ProgramsLibrary library(dlopen(plugin.c_str(), RTLD_NOW), dlclose);
  const auto answer = reinterpret_cast<Function>(dlsym(library.get(), "answer"));
  EXPECT_THAT((std::array{answer_of(plugin), answer_of(plugin)}), testing::Each(answer));
}

TEST_F(OwnLibraries, AnInlineVariableIsNotSharedWithAnotherVendor) {
  for (const int number : {1, 2}) {
    // As a C++ compiler writes it.
    const std::string source = fmt::format(R"(
      int inline_number = {};
      __asm__(".type inline_number, %gnu_unique_object");
      int answer(void) {{ return inline_number; }})",
                                           number);
    EXPECT_EQ(answer_of(compile(fmt::format("{}/libplugin.so", number), source))(), number);
  }
}

#ifdef __x86_64__
TEST_F(OwnLibraries, NorIsAThreadLocalVariable) {
  const Path theirs = compile("libprogram.so", "__thread int before = 8, per_thread = 9;");
  const ProgramsLibrary library(dlopen(theirs.c_str(), RTLD_NOW | RTLD_GLOBAL), dlclose);
  for (const int number : {1, 2}) {
    const Path folder = std::to_string(number);
    compile(folder / "libthreads.so", fmt::format("__thread int per_thread = {};", number));
    const std::string source = fmt::format(R"(
      extern __thread int per_thread;
      __thread int inline_per_thread = {};
      __asm__(".type inline_per_thread, %gnu_unique_object");
      int answer(void) {{ return 10 * per_thread + inline_per_thread; }})",
                                           number);
    EXPECT_EQ(answer_of(compile(folder / "libplugin.so", source, "libthreads.so"))(), 11 * number);
  }
}
#endif

TEST_F(OwnLibraries, TheRuntimesAreShared) {
  compile_helper("a", 1, "libomp.so.5");
  compile_helper("b", 2, "libomp.so.5");
  EXPECT_EQ(answer_of(compile_plugin("a", "help()", "libomp.so.5"))(), 1);
  EXPECT_EQ(answer_of(compile_plugin("b", "help()", "libomp.so.5"))(), 1);
  const Path own_abs =
      compile("c/libplugin.so", "int abs(int x) { return 0; } int answer(void) { return abs(-3); }",
              "-fno-builtin");
  EXPECT_EQ(answer_of(own_abs)(), 3);
}

TEST_F(OwnLibraries, LeaveTheFloatingPointModeAsItWas) {
  const char* source = R"(
    #include <fenv.h>
    __attribute__((constructor, destructor)) static void spoil(void) { fesetround(FE_UPWARD); }
    int ask(void) { return 1; }
    int answer(void) { return 1; })";
  const auto expect_unspoilt = [] {
    volatile double smallest_normal = DBL_MIN;
    EXPECT_NE(fmt::format("{}", smallest_normal / 4), "0");
    EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  };
  loader::SharedLibrary(compile("libplugin.so", source, "-Ofast -lm"), "", "answer")
      .allow_unmapping();
  expect_unspoilt();
  compile("a/libhelp.so.1", source, "-Ofast -lm");
  EXPECT_EQ(answer_of(compile("a/libplugin.so", kOpener))(), 1);
  expect_unspoilt();
}

}  // namespace
}  // namespace opyard::test
