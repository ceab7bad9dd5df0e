// A full device, a command that fails, and CLBlast's way with large matrices.
#include <clblast_c.h>
#include <sys/resource.h>
#include <unistd.h>

#include "plugins/opencl/device.hpp"
#include "tests/plugins/opencl/fixture.hpp"
#include "tests/support/files.hpp"

namespace opyard::test {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

// PoCL's device memory is the process's own, so this limit fills the device.
class AddressSpaceLimit {
 public:
  explicit AddressSpaceLimit(int64_t room) {
    EXPECT_EQ(getrlimit(RLIMIT_AS, &before_), 0);
    const rlim_t used = std::stoull(read_file("/proc/self/statm")) * getpagesize();
    const rlimit limited{used + room, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_AS, &limited), 0);
  }
  AddressSpaceLimit(const AddressSpaceLimit&) = delete;
  AddressSpaceLimit& operator=(const AddressSpaceLimit&) = delete;
  ~AddressSpaceLimit() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

class OpenClLimits : public OpenCl {
 protected:
  // What a kernel on the default stream is given.
  const opencl::Queue& queue() const {
    void* stream = nullptr;
    const ScopedLibrary library = runtime.library();
    library.def("probe::stream(Tensor self) -> ()");
    library.impl("probe::stream", "OPENCL",
                 [&](const Call& call, const Tensor&) { stream = call.stream(); });
    runtime.op("probe::stream").call<void>(up(sample({1})));
    return opencl::Queue::of(stream);
  }

  DeviceRef ref{runtime, device};
};

TEST_F(OpenClLimits, AFullDeviceShowsWhenAllocatingSoTheCacheMakesRoom) {
  if (IS_SANITIZED) GTEST_SKIP() << "the sanitizers end a process that runs out of addresses";
  const auto mebibytes = [&](int64_t count) {
    return runtime.empty({count * kMebibyte}, DType::UInt8, device);
  };
  aten("fill_.Scalar", mebibytes(1), 1);  // compiles the kernel while there is room
  ref.synchronize();
  mebibytes(448);  // the cache's own limit follows this peak, and so stays out of the way
  mebibytes(72);
  const AddressSpaceLimit limit(300 * kMebibyte);
  mebibytes(192);
  const Tensor kept = mebibytes(160);
  EXPECT_EQ(ref.memory_stats().retries, 1);
  EXPECT_THAT([&] { mebibytes(256); }, Fails(OY_OUT_OF_MEMORY, "even with the cache emptied"));
  aten("fill_.Scalar", kept.as_strided({2}, {1}, kept.numel() - 2), 7);
  EXPECT_EQ(aten<Scalar>("item", kept.as_strided({}, {}, kept.numel() - 1)).to<int64_t>(), 7);
}

TEST_F(OpenClLimits, AFailedCommandIsReportedOnceAtTheNextSynchronisation) {
  const Tensor x = up(vector_of({-1, 2}));
  cl_command_queue handle = queue().get();
  cl_context context = nullptr;
  ASSERT_EQ(clGetCommandQueueInfo(handle, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr),
            CL_SUCCESS);
  // The commands that wait behind a failed event fail too.
  cl_event gate = clCreateUserEvent(context, nullptr);
  const opencl::Owned<cl_event> owned(gate, clReleaseEvent);
  cl_event barrier = nullptr;  // PoCL crashes on a failed event that nobody holds
  ASSERT_EQ(clEnqueueBarrierWithWaitList(handle, 1, &gate, &barrier), CL_SUCCESS);
  const opencl::Owned<cl_event> held(barrier, clReleaseEvent);
  const Tensor lost = aten("relu", x);
  ASSERT_EQ(clSetUserEventStatus(gate, CL_OUT_OF_RESOURCES), CL_SUCCESS);

  EXPECT_THAT([&] { ref.synchronize(); },
              Fails(OY_KERNEL_FAILED, "clEnqueueNDRangeKernel failed on the device"));
  EXPECT_TRUE(holds(down(aten("relu", x)), {0, 2}));
}

TEST_F(OpenClLimits, ProductsAreRightOnCLBlastsPathForLargeMatrices) {
  const auto set_smallest_large_size = [id = queue().device().id()](size_t size) {
    const char* name = "XGEMM_MIN_INDIRECT_SIZE";
    return CLBlastOverrideParameters(id, "GemmRoutine", CLBlastPrecisionSingle, 1, &name, &size);
  };
  ASSERT_EQ(set_smallest_large_size(1), CLBlastSuccess);

  // Only that path needs scratch memory.
  const uint64_t before = ref.memory_stats().allocations;
  expect_native("mm", sample({35, 67}), sample({67, 33}));
  EXPECT_EQ(ref.memory_stats().allocations, before + 4);  // both operands, the result, the scratch

  // Whole tiles are read in place, and all else is padded.
  for (const auto [m, k, n] : {std::array<int64_t, 3>{35, 67, 33}, {128, 64, 128}}) {
    for (const Tensor& a : layouts_of({m, k})) {
      for (const Tensor& b : layouts_of({k, n}, DType::Float32, 2)) {
        expect_native("addmm", sample({n}, DType::Float32, 3), a, b, -2, 3);
        aten("full", Ints{m, n}, kNan, DType::Float32, None, device);  // the next result's block
        expect_native("mm", a, b);
      }
    }
    expect_native("bmm", sample({3, m, k}), sample({3, k, n}, DType::Float32, 2));
  }
  EXPECT_EQ(set_smallest_large_size(1024), CLBlastSuccess);
}

}  // namespace
}  // namespace opyard::test
