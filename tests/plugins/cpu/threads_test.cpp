#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <set>
#include <thread>

#include "tests/plugins/fixture.hpp"
#include "tests/support/files.hpp"

// Declared here so that this file needs no OpenMP flags.
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int);

namespace opyard::test {
namespace {

using testing::HasSubstr;
using Threads = Operators;

std::set<std::filesystem::path> running_threads() {
  return {std::filesystem::directory_iterator("/proc/self/task"), {}};
}

// The plugin logs its settings when it opens.
std::string log_of_loading(const std::string& options) {
  std::string log;
  const std::string manifest = "[plugins.cpu]\noptions = {" + options + "}";
  oy_runtime_options settings{};
  settings.manifest_text = manifest.c_str();
  settings.log_context = &log;
  settings.log = [](void* text, oy_log_level, const char* line) {
    *static_cast<std::string*>(text) += line;
  };
  Runtime{settings}.get();
  return log;
}

// On a thread of its own, which has no OpenMP team yet.
int64_t threads_started_by(const std::function<void()>& work) {
  int64_t started = 0;
  std::thread([&] {
    const auto before = running_threads();
    work();
    started = std::ranges::count_if(running_threads(),
                                    [&](const auto& id) { return !before.contains(id); });
  }).join();
  return started;
}

TEST_F(Threads, NoneStartsForLoadingOrForSmallWork) {
  EXPECT_EQ(threads_started_by([] {
              const Runtime fresh = bundled_runtime("threads = 4");
              fresh.op("aten::mm")(sample({8, 8}), fresh.op("aten::exp")(sample({8, 8})));
            }),
            0);
}

TEST_F(Threads, TheOptionSetsTheirNumber) {
  const Tensor x = aten("ones", Ints{512, 512});
  const Runtime one = bundled_runtime("threads = 1");
  const Runtime three = bundled_runtime("threads = 3");
  EXPECT_EQ(threads_started_by([&] { one.op("aten::mm")(x, one.op("aten::exp")(x)); }), 0);
  EXPECT_EQ(threads_started_by([&] { three.op("aten::mm")(x, three.op("aten::exp")(x)); }), 2);
}

TEST_F(Threads, TheDefaultFollowsTheEnvironmentAndTheAffinity) {
  {
    const ScopedEnv asked("OMP_NUM_THREADS", "5,2");
    EXPECT_THAT(log_of_loading(""), HasSubstr("threads: 5,"));
    EXPECT_THAT(log_of_loading("threads = 3"), HasSubstr("threads: 3,"));
  }
  const ScopedEnv unset("OMP_NUM_THREADS", std::nullopt);
  std::thread([] {
    cpu_set_t only_this;
    CPU_ZERO(&only_this);
    CPU_SET(sched_getcpu(), &only_this);
    ASSERT_EQ(sched_setaffinity(0, sizeof only_this, &only_this), 0);
    EXPECT_THAT(log_of_loading(""), HasSubstr("threads: 1,"));
  }).join();
}

TEST_F(Threads, BadOptionsAreRefused) {
  const auto loading = [](const char* options) { return [=] { bundled_runtime(options); }; };
  const auto says = [](const char* part) { return testing::ThrowsMessage<Error>(HasSubstr(part)); };
  EXPECT_THAT(loading("threads = 0"), says("\"threads\" is 0, but must be from 1"));
  EXPECT_THAT(loading("threads = 'many'"), says("\"threads\" must be of type int"));
  EXPECT_THAT(loading("max_instruction_set = 'mmx'"), says("\"baseline\", \"avx2\" or \"avx512\""));
  EXPECT_THAT(log_of_loading("max_instruction_set = 'baseline'"), HasSubstr("set: baseline"));
}

TEST_F(Threads, TheProgramsOpenMpSettingIsLeftAlone) {
  std::thread([&] {
    omp_set_num_threads(7);
    const Tensor x = aten("ones", Ints{512, 512});
    aten("mm", x, x);
    EXPECT_EQ(omp_get_max_threads(), 7);
  }).join();
}

TEST_F(Threads, TheProgramCanLowerTheDefaultButNotTheOption) {
  const Tensor x = aten("ones", Ints{512, 512});
  const ScopedEnv asked("OMP_NUM_THREADS", "2");
  const auto started_under = [&](const char* options) {
    const Runtime fresh = bundled_runtime(options);
    return threads_started_by([&] {
      omp_set_num_threads(1);
      fresh.op("aten::mm")(x, fresh.op("aten::exp")(x));
    });
  };
  if (std::thread::hardware_concurrency() < 2) GTEST_SKIP() << "there is one processor";
  EXPECT_EQ(started_under(""), 0);
  EXPECT_EQ(started_under("threads = 2"), 1);
}

TEST_F(Threads, SeveralCallersShareOneRuntime) {
  const Tensor x = aten("ones", Ints{300, 300});
  const auto work = [&] {
    for (int i = 0; i < 5; ++i) {
      EXPECT_TRUE(holds(aten("sum", aten("relu", aten("mm", x, x)), DType::Float64), {27e6}));
    }
  };
  const std::jthread first(work);
  const std::jthread second(work);
}

TEST_F(Threads, AForkedChildDoesNotWaitForItsParentsThreads) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "TSan cannot start threads after a fork with threads";
#endif
  const Tensor x = aten("ones", Ints{512, 512});
  const auto is_right = [&] { return values_of(aten("sum", aten("mm", x, x)))[0] == 0x1p27; };
  ASSERT_TRUE(is_right());
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    runtime = bundled_runtime();
    _exit(is_right() ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace opyard::test
