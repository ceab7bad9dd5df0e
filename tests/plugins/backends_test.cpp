// How aten, cpu and meta work with each other, alone, and with a vendor's kernels.
#include <nlohmann/json.hpp>

#include "tests/plugins/fixture.hpp"
#include "tests/support/files.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Backends = Operators;

TEST_F(Backends, SchemasAreThoseThatPyTorchPrints) {
  const std::vector<std::string> lines = oracle_lines("schemas.jsonl");
  if (lines.empty()) GTEST_SKIP() << kNoOracle;
  int compared = 0;
  for (const std::string& line : lines) {
    if (!line.starts_with(R"({"text":"aten::)")) continue;
    const std::string text = nlohmann::json::parse(line)["text"];
    const oy_operator* op = nullptr;
    const std::string name = text.substr(0, text.find('('));
    runtime.host()->error_free(runtime.host()->operator_find(runtime.get(), name.c_str(), &op));
    if (op == nullptr) continue;
    EXPECT_EQ(Operator(op).schema().text, text);
    ++compared;
  }
  EXPECT_GE(compared, 1031);
}

TEST_F(Backends, TheAuditFindsNothing) {
  const Audit audit = runtime.audit();
  EXPECT_TRUE(audit.findings().empty()) << audit.json();
}

TEST_F(Backends, MetaWorksWithoutCpu) {
  runtime = Runtime::from_text("[plugins.aten]\n[plugins.meta]");
  const Tensor x = aten("ones", Ints{1 << 20, 1 << 20}, None, None, Device::meta());
  const Tensor bias = aten("arange", 1 << 20, Float32, None, Device::meta());
  const Tensor result = aten("mul.Scalar", aten("linear", x, x, bias), 2);
  EXPECT_EQ(layout_of(result), "float32 [1048576, 1048576] [1048576, 1]");
  EXPECT_THAT([&] { aten("arange", 3); }, Fails(OY_NOT_IMPLEMENTED, "aten::arange.start_step"));
}

TEST_F(Backends, CpuWorksWithoutMeta) {
  runtime = Runtime::from_text("[plugins.aten]\n[plugins.cpu]");
  const Tensor x = aten("view", aten("arange", 4.0), Ints{2, 2});
  EXPECT_TRUE(holds(aten("linear", x, x, aten("ones", Ints{2})), {2, 4, 4, 14}));
}

TEST_F(Backends, DataGoesToMetaButNeverComesBack) {
  const Tensor shape = aten("to.device", layouts_of({2, 3})[2], Device::meta(), Int8);
  EXPECT_EQ(shape.device(), Device::meta());
  EXPECT_EQ(layout_of(shape), "int8 [2, 3] [1, 2]");
  EXPECT_THAT([&] { aten("to.device", shape, Device::cpu(), Int8); },
              Fails(OY_INVALID_ARGUMENT, "from meta to cpu", "no data"));
  EXPECT_THAT([&] { aten<Scalar>("item", meta_twin(sample({}))); },
              Fails(OY_INVALID_ARGUMENT, "no data"));
}

TEST_F(Backends, OnlyZeroDimensionalCpuTensorsMixWithMeta) {
  const Tensor shape = meta_twin(sample({2}));
  EXPECT_EQ(aten("add.Tensor", sample({}), shape).device(), Device::meta());
  EXPECT_THAT([&] { aten("add.Tensor", shape, sample({2})); },
              Fails(OY_INVALID_ARGUMENT, "'other' is on cpu", "meta"));
}

TEST_F(Backends, MetaSaysWhichAbstractImplIsMissing) {
  const ScopedLibrary library = runtime.library();
  library.def("demo::f(Tensor x) -> Tensor");
  EXPECT_THAT([&] { runtime.op("demo::f")(meta_twin(sample({2}))); },
              Fails(OY_NOT_IMPLEMENTED, "demo::f has no abstract impl", "impl_abstract"));
}

TEST_F(Backends, CpuDeclinesDTypesThatItLacks) {
  const Tensor complex = runtime.empty({2}, from_c(oy_dtype{OY_DTYPE_COMPLEX, 64, 1}));
  EXPECT_EQ(sizes_of(aten("unsqueeze", complex, 0)), (Ints{1, 2}));
  EXPECT_THAT([&] { aten("clone", complex); }, Fails(OY_NOT_IMPLEMENTED, "aten::copy_"));
  EXPECT_THAT([&] { aten("sum", sample({2}), complex.dtype()); },
              Fails(OY_TYPE_MISMATCH, "complex64"));
}

TEST_F(Backends, AVendorsMmServesLinearAndGetsTheChecks) {
  const ScopedLibrary library = runtime.library();
  library.impl("aten::mm", key::CPU, [this](const Call& call, const Tensor&, const Tensor&) {
    return aten("fill_.Scalar", call.prepare_results().value(), 42);
  });
  EXPECT_TRUE(holds(aten("linear", sample({2, 1, 3}), sample({2, 3})), Values(4, 42)));
  EXPECT_THAT([&] { aten("mm", sample({2, 3}), sample({2, 3})); },
              Fails(OY_INVALID_ARGUMENT, "3 columns"));
}

TEST_F(Backends, ADeviceWithoutADriverNeedsOnlyThreeKernels) {
  const ScopedLibrary library = runtime.library();
  library.add_device_type("npu");
  std::array<int64_t, 8> unused{};
  library.impl("aten::empty_strided", "NPU",
               [&](IntList sizes, IntList strides, std::optional<DType> dtype,
                   std::optional<Layout>, std::optional<Device> device, std::optional<bool>) {
                 oy_tensor_spec spec = Tensor::describe(sizes, dtype.value_or(Float32), strides);
                 spec.device = to_c(device.value());
                 spec.runtime = runtime.get();
                 const oy_memory memory{sizeof memory, unused.data(), sizeof unused};
                 oy_tensor* tensor = nullptr;
                 check(runtime.host()->tensor_wrap(&spec, &memory, &tensor));
                 return Tensor::adopt(tensor);
               });
  std::vector<std::string> calls;
  library.impl("aten::copy_", "NPU",
               [&](const Tensor& self, const Tensor& src, bool) {
                 calls.push_back(to_string(src.host(), src.device()) + " to " +
                                 to_string(self.host(), self.device()));
                 return self;
               },
               {.flags = OY_KERNEL_MIXED_DEVICES});
  library.impl("aten::fill_.Scalar", "NPU", [&](const Tensor& self, const Scalar& value) {
    calls.push_back("fill " + std::to_string(value.to<int64_t>()));
    return self;
  });
  const Device npu = runtime.device("npu");
  const Tensor ones = aten("ones", Ints{2, 3}, None, None, npu);
  aten("zeros_like", aten("t", ones));
  aten("arange", 3, None, None, npu);
  aten("reshape", aten("t", ones), Ints{6});
  aten("to.device", ones, Device::cpu(), Float32);
  EXPECT_THAT(calls, testing::ElementsAre("fill 1", "fill 0", "cpu to npu:0", "npu:0 to npu:0",
                                          "npu:0 to cpu"));
}

}  // namespace
}  // namespace opyard::test
