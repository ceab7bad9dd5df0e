#include <CL/cl.h>

#include <filesystem>
#include <thread>

#include "tests/plugins/opencl/fixture.hpp"
#include "tests/support/files.hpp"

namespace opyard::test {
namespace {

using testing::HasSubstr;

auto thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

bool is_pocl_loaded() { return read_file("/proc/self/maps").find("libpocl") != std::string::npos; }

TEST_F(OpenCl, StartsAtItsFirstUse) {
  if (testing::UnitTest::GetInstance()->test_to_run_count() > 1) {
    GTEST_SKIP() << "this test needs a process of its own, as ctest gives it";
  }
  EXPECT_TRUE(std::ranges::none_of(runtime.audit().findings(), [](const oy_finding* finding) {
    return std::string_view(finding->plugin) == "opencl";
  }));
  EXPECT_FALSE(is_pocl_loaded());
  EXPECT_EQ(thread_count(), 1);

  const oy_device_info info = DeviceRef(runtime, device).info();
  EXPECT_TRUE(is_pocl_loaded());
  EXPECT_THAT(info.name, testing::AnyOf(HasSubstr("pthread"), HasSubstr("cpu")));
  EXPECT_GT(info.memory_bytes, 1 << 20);
}

TEST_F(OpenCl, EachDeviceComputesOnItsOwnTensors) {
  ASSERT_EQ(device_count(runtime, device), 2);
  const Tensor first = up(vector_of({1, 2}));
  device = runtime.device("opencl:1");
  expect_native("mul.Tensor", sample({70}), number(3));

  const Tensor second = aten("to.device", first, device, DType::Float32);
  EXPECT_TRUE(holds(down(aten("add.Tensor", second, second)), {2, 4}));
  EXPECT_THAT([&] { aten("add.Tensor", first, second); },
              Fails(OY_INVALID_ARGUMENT, "opencl:0", "opencl:1"));
}

TEST_F(OpenCl, WritesInPlaceWithoutACopy) {
  const Tensor x = up(tensor_of({2, 2}, {1, 2, 3, 4}));
  const Tensor top = aten("select.int", x, 0, 0);
  const Tensor bottom = aten("select.int", x, 0, 1);
  int copies = 0;
  ScopedLibrary library = runtime.library();
  const auto counting = [&](const Call& call, oy_value* /*results*/) {
    ++copies;
    return call.host()->declined;
  };
  library.impl("aten::copy_", "OpenCL", counting);
  aten("add_.Scalar", aten("t", x), 10);
  aten("mul_.Tensor", bottom, top);
  EXPECT_EQ(copies, 0);

  // The broadcast row is read again after it would have been overwritten.
  aten("sub.out", x, aten("expand", top, IntList(x.sizes())), 1, x);
  EXPECT_EQ(copies, 1);
  EXPECT_TRUE(holds(down(x), {0, 0, 132, 156}));
}

TEST_F(OpenCl, RuntimesShareOneContextSinceClblastKeepsItAlive) {
  const auto context_in = [](const Runtime& own) {
    const Tensor tensor = own.empty({1}, DType::Float32, own.device("opencl"));
    cl_context context = nullptr;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the answer is a pointer
    EXPECT_EQ(clGetMemObjectInfo(static_cast<cl_mem>(tensor.get()->storage->base), CL_MEM_CONTEXT,
                                 sizeof context, static_cast<void*>(&context), nullptr),
              CL_SUCCESS);
    return context;
  };
  cl_context first = context_in(runtime);
  EXPECT_EQ(context_in(Runtime::from_text("[plugins.opencl]")), first);
}

TEST_F(OpenCl, ATensorTooLargeForOneBufferIsOutOfMemory) {
  EXPECT_THAT([&] { runtime.empty({int64_t{1} << 46}, DType::Float32, device); },
              Fails(OY_OUT_OF_MEMORY, "one OpenCL buffer"));
  expect_native("relu", sample({3}));
}

TEST_F(OpenCl, AnEventOrdersOneStreamAfterAnother) {
  const DeviceRef ref(runtime, device);
  const Stream producer = ref.new_stream();
  const Stream consumer = ref.new_stream();
  Tensor total;
  const Event ready = [&] {
    const StreamGuard guard(ref, producer);
    Tensor x = aten("zeros", Ints{1 << 18}, DType::Float32, None, device);
    for (int step = 0; step < 40; ++step) x = aten("add.Scalar", x, 1);
    total = aten("sum", x);
    return ref.record();
  }();
  const StreamGuard guard(ref, consumer);
  ref.wait_for(ready);
  EXPECT_TRUE(holds(down(aten("mul.Scalar", total, 2)), {80 << 18}));
}

TEST_F(OpenCl, ThreadsShareKernelsFromTheirFirstCall) {
  const auto work = [this](int id) {
    const DeviceRef ref(runtime, device);
    const Stream stream = id % 2 == 0 ? ref.new_stream() : Stream(nullptr, nullptr);
    const StreamGuard guard(ref, stream);
    Tensor x = up(tensor_of({2, 2}, {0, 1, 2, 3}));
    x = aten("mm", x, up(tensor_of({2, 2}, {1, 0, 0, 1})));
    for (int step = 0; step < 200; ++step) x = aten("add.Scalar", x, id);
    EXPECT_TRUE(holds(down(x), {200.0 * id, 200.0 * id + 1, 200.0 * id + 2, 200.0 * id + 3}));
  };
  std::vector<std::jthread> threads(4);
  for (int id = 0; id < 4; ++id) threads[id] = std::jthread(work, id);
}

}  // namespace
}  // namespace opyard::test
