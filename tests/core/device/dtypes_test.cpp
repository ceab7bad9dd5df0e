// The dtypes that a device and its kernels state, and the work that passes through the host.
#include <cstdlib>
#include <cstring>

#include "tests/core/device/fixture.hpp"

namespace opyard::test {
namespace {

using testing::IsEmpty;

// The device "narrow" has float32 and int32, and its blocks are the host's own addresses.
class StatedDTypes : public DeviceTest {
 protected:
  StatedDTypes() {
    library.add_device_type("narrow", driver, {DType::Float32, DType::Int32});
    library.cpu_fallback("narrow");
    narrow = runtime.device("narrow");
    library.def("test::pair(Tensor a, Tensor b, int n=0) -> str");
    library.impl("test::pair", key::CPU,
                 [](const Tensor&, const Tensor&, int64_t) { return std::string("cpu"); });
  }

  void add_kernel(const KernelOptions& options) const {
    const auto name_dtypes = [](const Tensor& a, const Tensor& b, int64_t) {
      return std::string(to_string(a.dtype())) + ' ' + std::string(to_string(b.dtype()));
    };
    library.impl("test::pair", "narrow", name_dtypes, options);
  }

  Tensor ones(DType dtype) const { return to(narrow, aten("ones", Sizes{2}, dtype)); }

  Tensor number(const Scalar& value) const { return wrap_number(runtime.host(), value); }

  std::string pair(DType first, const Tensor& second) const {
    return runtime.op("test::pair").call<std::string>(ones(first), second);
  }

  int uploads = 0;
  const oy_device_driver driver{
      .self = &uploads,
      .allocate = [](void*, int32_t, size_t bytes, void** block) -> oy_error* {
        *block = std::malloc(bytes);
        return nullptr;
      },
      .release = [](void*, int32_t, void* block) { std::free(block); },
      .copy = [](void* count, const oy_copy* copy) -> oy_error* {
        *static_cast<int*>(count) += copy->kind == OY_COPY_TO_DEVICE ? 1 : 0;
        std::memcpy(static_cast<char*>(copy->to) + copy->to_offset,
                    static_cast<const char*>(copy->from) + copy->from_offset, copy->bytes);
        return nullptr;
      }};
  Device narrow = Device::cpu();
};

TEST_F(StatedDTypes, NoKernelGetsADTypeThatItsDeviceLacks) {
  add_kernel({});
  EXPECT_EQ(pair(DType::Float32, ones(DType::Int32)), "float32 int32");
  EXPECT_EQ(pair(DType::Float32, ones(DType::Int64)), "cpu");
  EXPECT_EQ(pair(DType::Float64, ones(DType::Int32)), "cpu");
}

TEST_F(StatedDTypes, AnArgumentsOwnListTakesThePlaceOfTheKernels) {
  add_kernel({.dtypes = {DType::Float32}, .argument_dtypes = {{1, {DType::Int32, DType::Int64}}}});
  EXPECT_EQ(pair(DType::Float32, ones(DType::Int32)), "float32 int32");
  EXPECT_EQ(pair(DType::Float32, ones(DType::Float32)), "cpu");
  EXPECT_EQ(pair(DType::Int32, ones(DType::Int32)), "cpu");
  EXPECT_EQ(pair(DType::Float32, ones(DType::Int64)), "cpu");  // the device lacks it
}

TEST_F(StatedDTypes, AListIsRefusedForAnArgumentThatIsNoTensor) {
  for (const size_t argument : {2, 3}) {
    EXPECT_THAT([&] { add_kernel({.argument_dtypes = {{argument, {DType::Int32}}}}); },
                testing::ThrowsMessage<Error>(HasAll("test::pair", "which is no tensor")));
  }
}

TEST_F(StatedDTypes, ANumberIsConvertedIfThatKeepsItsValue) {
  add_kernel({});
  EXPECT_EQ(pair(DType::Float32, number(0.5)), "float32 float32");
  EXPECT_EQ(pair(DType::Float32, number(3)), "float32 float32");
  EXPECT_EQ(pair(DType::Int32, number(3)), "int32 int32");
  EXPECT_EQ(pair(DType::Int32, number(0.5)), "int32 float32");
  EXPECT_EQ(pair(DType::Int32, number(int64_t{1} << 31)), "cpu");
  EXPECT_EQ(pair(DType::Float32, number(1e300)), "cpu");
}

TEST_F(StatedDTypes, ANumberReachesTheDeviceThroughItsFillKernel) {
  library.impl("aten::fill_.Scalar", "narrow", [](const Tensor& self, const Scalar& value) {
    *static_cast<float*>(self.get()->storage->base) = value.to<float>();
    return self;
  });
  library.def("test::second(Tensor a, Tensor b) -> float");
  library.impl("test::second", "narrow", [](const Tensor&, const Tensor& b) {
    return double{*static_cast<const float*>(b.get()->storage->base)};
  });
  const Tensor x = ones(DType::Float32);
  const int before = uploads;
  EXPECT_EQ(runtime.op("test::second").call<double>(x, number(0.25)), 0.25);
  EXPECT_EQ(uploads, before);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StatedDTypes, AFillKernelMayItselfPassOnANumber) {
  library.def("test::spread(Tensor(a!) to, Tensor from) -> ()");
  library.impl("test::spread", "narrow", [](const Tensor& to, const Tensor& from) {
    std::fill_n(static_cast<float*>(to.data()), to.numel(), *static_cast<float*>(from.data()));
  });
  library.impl("aten::fill_.Scalar", "narrow", [&](const Tensor& self, const Scalar& value) {
    runtime.op("test::spread").call<void>(self, number(value));
    return self;
  });
  EXPECT_EQ(read(aten("fill_.Scalar", ones(DType::Float32), 0.25)), (Floats{0.25, 0.25}));
}

TEST_F(StatedDTypes, ADriverOfTheFirstAbiGetsWholeBlocks) {
  oy_device_driver old = driver;
  old.struct_size = offsetof(oy_device_driver, graph_begin);
  const oy_device_type type{.struct_size = sizeof type, .name = "old", .driver = &old};
  check(runtime.host()->add_device_type(library.get(), &type, nullptr));
  for (const auto& [name, blocks] : {std::pair("narrow", 1U), {"old", 2U}}) {
    const DeviceRef device(runtime, runtime.device(name));
    runtime.empty({4096}, DType::UInt8, runtime.device(name));
    runtime.empty({1024}, DType::UInt8, runtime.device(name));
    EXPECT_EQ(device.memory_stats().driver_allocations, blocks) << name;
  }
}

TEST_F(StatedDTypes, AKernelCannotPrepareAResultThatItsDeviceLacks) {
  int computed = 0;
  library.impl("aten::eq.Tensor", "narrow", [&](const Call& call, oy_value* results) {
    oy_error* outcome = call.host()->prepare_results(call.get(), call.arguments().data(), results);
    computed += outcome == nullptr ? 1 : 0;
    return outcome;
  });
  const Tensor x = ones(DType::Float32);
  EXPECT_EQ(read(aten("eq.Tensor", x, x)), (Floats{1, 1}));
  EXPECT_EQ(computed, 0);
}

}  // namespace
}  // namespace opyard::test
