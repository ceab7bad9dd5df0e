// Runs calls on cuda and on cpu, and expects the same of both.
#pragma once

#include <optional>

#include "tests/plugins/cuda/builds.hpp"
#include "tests/plugins/fixture.hpp"

namespace opyard::test {

inline constexpr Device kGpu = {OY_DEVICE_CUDA, 0};

// Unless `settings` say otherwise, no call can pass by falling back on the CPU.
std::string cuda_manifest(Build build, const std::string& settings = "cpu_fallback = 'deny'");

class CudaTest : public Operators {
 protected:
  explicit CudaTest(Build given) : build(given) {}

  void SetUp() override;

  void load(const std::string& settings) {
    runtime = Runtime::from_text(cuda_manifest(build, settings));
  }

  // Both copy the whole storage, and so keep the strides and the offset.
  Tensor to_gpu(const Tensor& tensor, Device device = kGpu) const;
  Tensor to_cpu(const Tensor& tensor) const { return to_gpu(tensor, Device::cpu()); }

  // Compares the results or the error, and all that the arguments' storages hold afterwards.
  // Wrapped numbers stay on the CPU. A name without a namespace is one of aten.
  template <class... Args>
  void compare(const std::string& name, const Args&... args) {
    detail::Scratch scratch;
    compare_boxed(name, {detail::lend(args, scratch)...});
  }

  testing::AssertionResult is_near(const Tensor& on_gpu, const Tensor& expected) const;

  DeviceRef gpu() const { return {runtime, kGpu}; }

  Build build;
  double ulps = 0;                // how far compare() lets floats differ; 16-bit ones by 2 at most
  double least_magnitude = 1e-4;  // smaller results may differ by as much as this one
  int errors = 0;                 // how many of the compared calls failed on both sides

 private:
  void compare_boxed(const std::string& name, const std::vector<oy_value>& arguments);
};

// On the stand-in, or with $OPYARD_TEST_GPU set on the real plugin.
class Cuda : public CudaTest {
 protected:
  Cuda() : CudaTest(chosen_build()) {}
};

}  // namespace opyard::test
