// The plugin in a process that it shares: with other libraries, full memory, forks, faults and
// exit.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/plugins/cuda/fixture.hpp"

namespace opyard::test {
namespace {

// The functions of the driver's API, as another library would call them.
class DriverApi {
 public:
  explicit DriverApi(Build build)
      : library_(dlopen(build == Build::Real ? "libcuda.so.1" : plugin_path(build).c_str(),
                        RTLD_NOW | RTLD_LOCAL)) {}

  template <class... Args>
  void call(const char* name, Args... args) const {
    auto* function = reinterpret_cast<int (*)(Args...)>(dlsym(library_, name));
    ASSERT_NE(function, nullptr) << name;
    EXPECT_EQ(function(args...), 0) << name;
  }

  void* current_context() const {
    void* context = nullptr;
    call("cuCtxGetCurrent", &context);
    return context;
  }

 private:
  void* library_;
};

TEST_F(Cuda, AnotherLibrarysContextIsCurrentAgainAfterEachCall) {
  const DriverApi api(build);
  const auto work_beside_it = [&] {
    void* theirs = nullptr;
    api.call("cuCtxCreate_v2", &theirs, 0U, 0);
    {
      const Tensor x = to_gpu(tensor_of({1, 1}, {3}));
      EXPECT_EQ(api.current_context(), theirs);
      const Tensor square = aten("mm", x, aten("relu", x));
      EXPECT_EQ(api.current_context(), theirs);
      EXPECT_TRUE(holds(to_cpu(square), {9}));
    }
    gpu().empty_cache();
    EXPECT_EQ(api.current_context(), theirs);
    api.call("cuCtxDestroy_v2", theirs);
    compare("relu", sample({3}));
  };
  std::thread(work_beside_it).join();
  compare("relu", sample({3}));  // so that this thread has had the plugin's context before
  work_beside_it();
}

// Leaves all of the GPU's free memory in the host's cache, with some blocks of each small size.
void fill_the_cache(const Runtime& runtime) {
  std::vector<Tensor> held;
  const auto take = [&](int64_t bytes) {
    held.push_back(runtime.empty({bytes}, DType::UInt8, kGpu));
  };
  for (int64_t bytes = 512; bytes <= 32 << 20; bytes *= 2) take(bytes);
  for (int64_t bytes = int64_t{1} << 36U; bytes > 0;) {
    try {
      take(bytes);
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), OY_OUT_OF_MEMORY) << error.what();
      bytes /= 2;
    }
  }
}

TEST_F(Cuda, TheCacheMakesRoomForAStreamAKernelAndCublas) {
  const Tensor x = to_gpu(tensor_of({2, 2}, {1, 2, 3, 4}));
  fill_the_cache(runtime);
  const Stream stream = gpu().new_stream();
  fill_the_cache(runtime);
  EXPECT_TRUE(holds(to_cpu(aten("tril", x)), {1, 0, 3, 4}));
  fill_the_cache(runtime);
  EXPECT_TRUE(holds(to_cpu(aten("mm", x, x)), {7, 10, 15, 22}));
}

TEST_F(Cuda, AForkedChildGetsAdviceAndCanFreeWhatItInherited) {
  Tensor x = to_gpu(tensor_of({1, 1}, {3}));
  Stream side = gpu().new_stream();
  {
    const StreamGuard guard(gpu(), side);
    aten("mm", x, x);
  }
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const auto advised = [](oy_code code) { return Fails(code, "was forked after", "spawn"); };
    EXPECT_THAT([&] { aten("relu", x); }, advised(OY_KERNEL_FAILED));
    EXPECT_THAT([&] { to_cpu(x); }, advised(OY_KERNEL_FAILED));
    x = {};
    side.reset();
    load("");
    EXPECT_THAT([&] { device_count(runtime, kGpu); }, advised(OY_NOT_FOUND));
    EXPECT_TRUE(holds(aten("relu", vector_of({-1, 2})), {0, 2}));
    (void)std::fflush(stdout);
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(holds(to_cpu(aten("mm", x, x)), {9}));
}

// These are made before CUDA starts, and so are destroyed after it has shut down.
std::optional<Runtime> lasting_runtime;
Tensor lasting_tensor;

TEST_F(Cuda, ExitIsCleanWithARuntimeAndTensorsInStatics) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // starts the program anew
  const auto leave_them = [&] {
    const Tensor x = to_gpu(sample({8, 8}));
    // This one is made between the starts of CUDA and of cuBLAS.
    static const Runtime second = [&] {
      Runtime made = Runtime::from_text(cuda_manifest(build));
      device_count(made, kGpu);
      return made;
    }();
    second.op("aten::mm")(second.empty({8, 8}, DType::Float32, kGpu),
                          second.empty({8, 8}, DType::Float32, kGpu));
    lasting_tensor = aten("embedding", aten("mm", x, x), to_gpu(int64s_of({1})));
    lasting_runtime = std::move(runtime);
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(leave_them(), testing::ExitedWithCode(0), testing::Eq(""));
}

// The fault is meant, and compute-sanitizer will report it.
TEST_F(Cuda, AStickyErrorGetsAdviceAndLetsTheProcessEnd) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fail_on_the_gpu = [&] {
    const Ints sizes = {4};
    oy_tensor_spec spec = Tensor::describe(sizes, DType::Float32, {});
    spec.device = to_c(kGpu);
    spec.runtime = runtime.get();
    // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing is at this address
    const oy_memory memory{sizeof memory, reinterpret_cast<void*>(0x100), 16};
    oy_tensor* stray = nullptr;
    check(runtime.host()->tensor_wrap(&spec, &memory, &stray));
    const Tensor lost = aten("relu", Tensor::adopt(stray));
    const auto advised = Fails(OY_KERNEL_FAILED, "cudaErrorIllegalAddress", "restart the process");
    EXPECT_THAT([&] { gpu().synchronize(); }, advised);
    EXPECT_THAT([&] { to_cpu(aten("relu", lost)); }, advised);
  };
  const auto end_after_it = [&] {
    fail_on_the_gpu();
    load("");
    std::exit(HasFailure() ? 1 : 0);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(end_after_it(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace opyard::test
