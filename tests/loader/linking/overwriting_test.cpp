// What becomes of a loaded library when its file is written to.
#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <fstream>

#include "tests/loader/linking/fixture.hpp"

namespace opyard::test {
namespace {

using Overwriting = LinkingTest;

// Reads code, a constant, relocated data, and both kinds of variable.
std::string counting_source(int step) {
  return fmt::format(R"(
    static const int step[] = {{{}}};
    static const int* const volatile pointer = step;
    static int total = 100, calls;
    int answer(void) {{ return (total += *pointer) + 1000 * ++calls; }})",
                     step);
}

std::string protection_at(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string range, access, rest; getline(maps >> range >> access, rest);) {
    const uint64_t end = std::stoull(range.substr(range.find('-') + 1), nullptr, 16);
    if (reinterpret_cast<uintptr_t>(address) < end) return access;
  }
  return "";
}

TEST_F(Overwriting, ChangesNothingUntilTheNextLoad) {
  const Path plugin = compile("libplugin.so", counting_source(1));
  const Function first = answer_of(plugin);
  EXPECT_EQ(first(), 1101);
  resize_file(plugin, 0);
  EXPECT_EQ(first(), 2102);
  for (const int step : {2, 3}) {
    copy_over(compile("next/libplugin.so", counting_source(step)), plugin);
    EXPECT_EQ(answer_of(plugin)(), 1100 + step);
    EXPECT_EQ(answer_of(plugin)(), 2100 + (2 * step));
  }
  EXPECT_EQ(first(), 3103);
}

TEST_F(Overwriting, IsNoticedThoughSizeAndTimeAreAsBefore) {
  const Path plugin = compile_plugin("a", "1");
  const auto time = last_write_time(plugin);
  EXPECT_EQ(answer_of(plugin)(), 1);
  copy_over(compile_plugin("b", "2"), plugin);
  last_write_time(plugin, time);
  EXPECT_EQ(answer_of(plugin)(), 2);
}

TEST_F(Overwriting, OfALibraryRenewsAllThatUsesIt) {
  const Path helper = compile_helper("a", 1);
  const Path plugin = compile_indirect_plugin("a");
  const Function first = answer_of(plugin);
  copy_over(compile_helper("b", 2), helper);
  EXPECT_EQ(first(), 1);
  const Function second = answer_of(plugin);
  rename(compile_helper("c", 3), helper);
  EXPECT_THAT((std::array{first(), second(), answer_of(plugin)()}), testing::ElementsAre(1, 2, 3));
}

TEST_F(Overwriting, OfALibraryThatIsLinkedByItsPath) {
  const auto build = [&](int number) {
    dir.write("help.c", fmt::format("int help(void) {{ return {}; }}", number));
    ASSERT_EQ(
        run_shell("cc -shared -fPIC help.c -o new.so && cp new.so libhelp.so", dir.path()).status,
        0);
  };
  build(1);
  const Path plugin = compile_plugin("a", "help()", shell_word(dir.path() / "libhelp.so"));
  const Function first = answer_of(plugin);
  build(2);
  EXPECT_EQ(answer_of(plugin)(), 2);
  EXPECT_EQ(first(), 1);
}

TEST_F(Overwriting, OfALibraryThatThePluginOpensItself) {
  const Path helper = compile_helper("a", 1);
  const Path plugin = compile("a/libplugin.so", kOpener);
  const Function first = answer_of(plugin);
  EXPECT_EQ(first(), 1);
  copy_over(compile_helper("b", 2), helper);
  EXPECT_EQ(first(), 1);
  EXPECT_EQ(answer_of(plugin)(), 2);
  EXPECT_EQ(first(), 1);
}

TEST_F(Overwriting, OfALibraryRenewsThoseThatThePluginOpensAndThatLinkIt) {
  const Path base = compile("a/libbase.so", "int base(void) { return 1; }");
  compile("a/libhelp.so.1", "int base(void); int ask(void) { return base(); }", "libbase.so");
  const Path plugin = compile("a/libplugin.so", kOpener, "libbase.so");
  const Function first = answer_of(plugin);
  EXPECT_EQ(first(), 1);
  copy_over(compile("b/libbase.so", "int base(void) { return 2; }"), base);
  EXPECT_EQ(answer_of(plugin)(), 2);
  EXPECT_EQ(first(), 1);
}

TEST_F(Overwriting, OfThePluginAloneKeepsItsLibrary) {
  compile("a/libhelp.so.1", "int help(void) { static int calls; return ++calls; }");
  const Path plugin = compile_plugin("a", "10 + help()", "libhelp.so.1");
  EXPECT_EQ(answer_of(plugin)(), 11);
  copy_over(compile_plugin("b", "20 + help()", "../a/libhelp.so.1"), plugin);
  EXPECT_EQ(answer_of(plugin)(), 22);
}

TEST_F(Overwriting, LeavesEachEditionItsFolderAndItsBacktraces) {
  const char* source = R"(
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <execinfo.h>
    int answer(void) {
      void* frames[3];
      void* library = dlopen("$ORIGIN/../libhelp.so.1", RTLD_NOW);
      return library && backtrace(frames, 3) == 3 ? ((int (*)(void))dlsym(library, "ask"))() : -1;
    })";
  compile_helper("", 7);
  const Path plugin = compile("a/libplugin.so", source);
  const Function first = answer_of(plugin);
  copy_over(compile("b/libplugin.so", source, "-O1"), plugin);
  for (const Function answer : {first, answer_of(plugin)}) {
    EXPECT_EQ(answer(), 7);
    Dl_info info{};
    ASSERT_NE(dladdr(reinterpret_cast<void*>(answer), &info), 0);
    EXPECT_STREQ(info.dli_sname, "answer");
    EXPECT_EQ(Path(info.dli_fname), plugin);
  }
}

TEST_F(Overwriting, ThePagesKeepTheirProtections) {
  const Path plugin = compile("libplugin.so",
                              "int variable = 1; int* const relocated = &variable;"
                              "int answer(void) { return 0; }",
                              "-Wl,-z,relro");
  const auto protection_of = [&](const char* symbol) {
    return protection_at(loader::SharedLibrary(plugin, "", symbol).address());
  };
  EXPECT_EQ(protection_of("answer"), "r-xp");
  EXPECT_EQ(protection_of("relocated"), "r--p");
  EXPECT_EQ(protection_of("variable"), "rw-p");
}

TEST_F(Overwriting, AThreadOfAConstructorLosesNoWrite) {
  const Path plugin = compile("libplugin.so", R"(
    #include <pthread.h>
    static volatile long counts[1 << 18] = {1};
    static volatile int started, stops;
    static pthread_t thread;
    static void* count(void* unused) {
      long own = 1;
      for (; !stops; started = 1) ++counts[0], ++own;
      return (void*)own;
    }
    __attribute__((constructor)) static void start(void) {
      pthread_create(&thread, 0, count, 0);
      while (!started) sched_yield();
    }
    int answer(void) {
      void* own;
      stops = 1;
      pthread_join(thread, &own);
      return (long)own - counts[0];
    })");
  const Function lost_writes = answer_of(plugin);
  resize_file(plugin, 0);
  EXPECT_EQ(lost_writes(), 0);
}

TEST_F(Overwriting, IsSafeInAProcessThatIsRestricted) {
  constexpr int kDenyWriteExecute = 65;  // PR_SET_MDWE, which older kernels ignore
  const auto forbid_new_code = [] { prctl(kDenyWriteExecute, 1UL, 0UL, 0UL, 0UL); };
  const auto forbid_files = [] {
    const rlimit none{0, RLIM_INFINITY};
    setrlimit(RLIMIT_FSIZE, &none);
  };
  for (const auto restrict : {+forbid_new_code, +forbid_files}) {
    const Path plugin = compile_plugin("a", "5");
    const auto load_and_truncate = [&] {
      restrict();
      const Function answer = answer_of(plugin);
      resize_file(plugin, 0);
      _exit(answer());
    };
    EXPECT_EXIT(load_and_truncate(), testing::ExitedWithCode(5), "");
  }
}

TEST_F(Overwriting, ANewFileIsNotMistakenForOneThatWasDeleted) {
  const Path plugin = compile_plugin("a", "1");
  const std::string other = read_file(compile_plugin("b", "2"));
  EXPECT_EQ(answer_of(plugin)(), 1);
  remove(plugin);  // most file systems would give its inode to the next file
  void* library = dlopen(dir.write("a/libother.so", other).c_str(), RTLD_NOW);
  EXPECT_EQ(reinterpret_cast<Function>(dlsym(library, "answer"))(), 2);
}

}  // namespace
}  // namespace opyard::test
