// A library's kernels on added devices, whose memory here is the host's.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include "tests/plugins/torch_stable/fixture.hpp"

namespace opyard::test {
namespace {

// Two devices, whose streams point to their name, as noting_driver.c expects.
oy_device_driver driver_with_streams() {
  static char name[] = "runtime";
  oy_device_driver driver{};
  driver.start = [](void*, int32_t* count) -> oy_error* { return *count = 2, nullptr; };
  driver.allocate = [](void*, int32_t, size_t bytes, void** block) -> oy_error* {
    return *block = std::malloc(bytes), nullptr;
  };
  driver.release = [](void*, int32_t, void* block) { std::free(block); };
  driver.copy = [](void*, const oy_copy* copy) -> oy_error* {
    std::memcpy(static_cast<char*>(copy->to) + copy->to_offset,
                static_cast<const char*>(copy->from) + copy->from_offset, copy->bytes);
    return nullptr;
  };
  driver.synchronize = [](void*, int32_t, void*) -> oy_error* { return nullptr; };
  driver.stream_new = [](void*, int32_t, void** out) -> oy_error* { return *out = name, nullptr; };
  driver.event_record = [](void*, int32_t, void* stream, void** out) -> oy_error* {
    return *out = stream, nullptr;
  };
  driver.event_is_done = [](void*, int32_t, void*) { return 1; };
  driver.stream_wait = [](void*, int32_t, void*, void*) -> oy_error* { return nullptr; };
  driver.stream_free = driver.event_free = [](void*, int32_t, void*) {};
  return driver;
}

class TorchStableDevices : public TorchStable {
 protected:
  TorchStableDevices() {
    notes();  // those of earlier tests
    for (const char* type : {"cuda", "npu"}) host.add_device_type(type, driver_with_streams());
    host.cpu_fallback("NPU");
    host.def("host::mark(Tensor x) -> ()");
    host.impl("host::mark", key::CUDA,
              [this](const Tensor&) { driver_function<void(const char*)>("note")("mark"); });
  }

  template <class Function>
  Function* driver_function(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(driver, name));
  }
  std::string notes() const { return driver_function<const char*()>("take_notes")(); }
  int current_gpu() const { return driver_function<int()>("current_gpu")(); }

  Tensor on(const char* device, const Tensor& tensor) const {
    return runtime.op("aten::to.device")(tensor, runtime.device(device), tensor.dtype());
  }

  void* driver = dlopen(stable_fixture("libcuda.so.1").c_str(), RTLD_NOW);
  ScopedLibrary host = runtime.library();
};

TEST_F(TorchStableDevices, ACompositeThatReadsElementsGoesToTheCpuFallback) {
  const Tensor total = own("total", on("npu", vector_of({1, 2, 4})));
  EXPECT_EQ(total.device(), runtime.device("npu"));
  EXPECT_TRUE(holds(on("cpu", total), {7}));
}

TEST_F(TorchStableDevices, ACudaKernelIsOrderedWithTheRuntimesStreamAtEachCrossing) {
  const Tensor x = on("cuda:1", vector_of({0}));
  own<void>("launch_around_a_call", x, vector_of({5}));
  EXPECT_EQ(notes(),
            "default waits for runtime; launch on default of 1; runtime waits for default; mark; "
            "default waits for runtime; launch on default of 1; runtime waits for default; ");
  EXPECT_EQ(current_gpu(), -1);
  EXPECT_TRUE(holds(on("cpu", x), {5}));
}

TEST_F(TorchStableDevices, ACompositeIsOrderedOnlyIfItTouchesTheGpuItself) {
  host.cpu_fallback(key::CUDA);
  const Tensor x = on("cuda:1", vector_of({2, 3}));
  EXPECT_TRUE(holds(on("cpu", own("multiply", x, x)), {4, 9}));
  EXPECT_EQ(notes(), "");
  EXPECT_TRUE(holds(own("total", x), {5}));
  EXPECT_EQ(notes(), "default waits for runtime; runtime waits for default; ");
  EXPECT_EQ(current_gpu(), -1);
}

TEST_F(TorchStableDevices, ACudaKernelMayChooseAnotherGpuAndStream) {
  const Tensor x = on("cuda:1", vector_of({0}));
  own<void>("launch_elsewhere", x, int64_t{0});
  EXPECT_THAT(notes(), HasAll("launch on urgent of 0; runtime waits for urgent; "));
  EXPECT_THAT(
      [&] { own<void>("launch_elsewhere", x, int64_t{2}); },
      Fails(OY_KERNEL_FAILED, "cuDeviceGet failed: CUDA error 101, invalid device ordinal"));
  EXPECT_EQ(current_gpu(), -1);
}

TEST_F(TorchStableDevices, ABlasHandleIsMadeOnceByTheLibrarysCublasAndHasItsStream) {
  const TempDir dir;
  compile_library(dir, "libcublas.so.99", R"(
    static long made, handle;
    int cublasCreate_v2(long** out) { *out = &handle; return ++made > 1; }
    int cublasSetStream_v2(long* handle, long stream) { *handle = stream; return 0; }
    long cublasGetStream(long* handle) { return *handle; })");
  const auto library = compile_stable(
      dir, "a.so", "a::f",
      "torch_get_current_cuda_blas_handle(stack) ? -1 : cublasGetStream(*stack)",
      "int torch_get_current_cuda_blas_handle(); long cublasGetStream();", "libcublas.so.99");
  runtime.load_plugin("torch_stable", None, "options.libraries = ['" + library.string() + "']");
  for (int i = 0; i < 2; ++i) EXPECT_EQ(answer_of(runtime, "a::f"), 1);  // CU_STREAM_LEGACY
}

TEST_F(TorchStableDevices, ALibraryThatWasLoadedWithoutCudaNamesItOnTheGpu) {
  const TempDir dir;
  const auto cudart = compile_library(dir, "libcudart.so.99", "void cudaFree() {}");
  const auto library = compile_stable(
      dir, "a.so", "a::f", "aoti_torch_get_current_cuda_stream(0, stack) + cudaFree(0)",
      "int cudaFree(), aoti_torch_get_current_cuda_stream();", "libcudart.so.99");
  const auto reason = compile_stable(dir, "b.so", "b::f",
                                     R"(!!strstr(torch_exception_get_what(), "libcudart.so.99"))",
                                     "#include <string.h>\nchar* torch_exception_get_what();");
  std::filesystem::remove(cudart);
  const Runtime without = stable_runtime({library, reason});
  EXPECT_EQ(answer_of(without, "a::f"), 1 + 35);  // both calls fail
  EXPECT_EQ(answer_of(without, "b::f"), 1);
}

}  // namespace
}  // namespace opyard::test
