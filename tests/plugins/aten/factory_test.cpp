// Factories, ranges and windows.
#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;

class Factories : public AtenOperators {
 protected:
  // Adds the dtype, the layout and the device.
  template <class... Args>
  Tensor make(const std::string& name, std::optional<DType> dtype, const Args&... args) const {
    return both(name, args..., dtype, None, Device::cpu());
  }
};

TEST_F(Factories, FillEveryDType) {
  for (const DType dtype : kNamedDTypes) {
    EXPECT_TRUE(holds(make("zeros", dtype, Ints{2, 3}), Values(6, 0)));
    EXPECT_TRUE(holds(make("ones", dtype, Ints{5000}), Values(5000, 1)));
    EXPECT_TRUE(holds(make("full", dtype, Ints{2}, 7), Values(2, dtype == Bool ? 1 : 7)));
    EXPECT_EQ(layout_of(make("scalar_tensor", dtype, 1)), to_string(dtype) + " [] []");
  }
}

TEST_F(Factories, HaveDefaults) {
  EXPECT_EQ(aten("zeros", Ints{2}).device(), Device::cpu());
  EXPECT_EQ(layout_of(make("empty.memory_format", None, Ints{2, 0, 3})),
            "float32 [2, 0, 3] [3, 3, 1]");
  EXPECT_EQ(layout_of(make("empty_strided", None, Ints{2, 3}, Ints{1, 5})),
            "float32 [2, 3] [1, 5]");
  EXPECT_EQ(make("full", None, Ints{1}, true).dtype(), Bool);
  EXPECT_EQ(make("full", None, Ints{1}, 1).dtype(), Int64);
  EXPECT_EQ(make("full", None, Ints{1}, 1.0).dtype(), Float32);
  EXPECT_EQ(make("scalar_tensor", None, 1).dtype(), Float32);
  EXPECT_EQ(make("arange", None, 3).dtype(), Int64);
  EXPECT_EQ(make("arange", None, 3.0).dtype(), Float32);
}

TEST_F(Factories, CopyTheLayoutOfAnotherTensor) {
  const Tensor like = layouts_of({2, 3}, Int16)[2];
  EXPECT_EQ(layout_of(both("empty_like", like)), "int16 [2, 3] [1, 2]");
  EXPECT_EQ(layout_of(both("empty_like", like, Bool, None, None, None, MemoryFormat::Contiguous)),
            "bool [2, 3] [3, 1]");
  EXPECT_TRUE(holds(both("zeros_like", like), Values(6, 0)));
  EXPECT_TRUE(holds(both("ones_like", like), Values(6, 1)));
  EXPECT_TRUE(holds(both("full_like", like, 2.5), Values(6, 2)));
  EXPECT_TRUE(holds(aten("ones_like", meta_twin(like), None, None, Device::cpu()), Values(6, 1)));
}

TEST_F(Factories, ArangeCounts) {
  EXPECT_TRUE(holds(make("arange", None, 3), {0, 1, 2}));
  EXPECT_TRUE(holds(make("arange.start", Float16, -1, 1.5), {-1, 0, 1}));
  EXPECT_TRUE(holds(make("arange.start_step", Int8, 10, 0, -4), {10, 6, 2}));
  EXPECT_TRUE(holds(make("arange.start_step", None, 0, 1, 0.25), {0, 0.25, 0.5, 0.75}));
  EXPECT_TRUE(holds(make("arange.start", None, 5, 5), {}));
  const Tensor wide = make("arange.start_step", None, INT64_MIN, INT64_MAX, INT64_MAX);
  ASSERT_EQ(wide.numel(), 3);
  EXPECT_EQ(wide.values<int64_t>()[2], INT64_MAX - 1);
  EXPECT_EQ(make("arange", None, 100'000).values<int64_t>()[99'999], 99'999);
}

TEST_F(Factories, SayWhatIsWrongWithTheirArguments) {
  const Device cpu = Device::cpu();
  const auto counting = [&](Scalar start, Scalar end, Scalar step) {
    return calling("arange.start_step", start, end, step, None, None, cpu);
  };
  EXPECT_THAT(counting(0, 5, 0), Fails(OY_INVALID_ARGUMENT, "from 0 to 5 in steps of 0"));
  EXPECT_THAT(counting(0, 5, -1.5), Fails(OY_INVALID_ARGUMENT, "leads away"));
  EXPECT_THAT(counting(0, kInf, 1), Fails(OY_INVALID_ARGUMENT, "finite"));
  EXPECT_THAT(counting(0, 1e30, 1), Fails(OY_LIMIT_EXCEEDED, "too many"));
  EXPECT_THAT(calling("arange", 3, Bool, None, cpu), Fails(OY_TYPE_MISMATCH, "bool"));
  EXPECT_THAT(calling("zeros", Ints{2, -1}, None, None, cpu),
              Fails(OY_INVALID_ARGUMENT, "[2, -1]"));
  EXPECT_THAT(calling("zeros", Ints{2}, None, None, cpu, true),
              Fails(OY_NOT_IMPLEMENTED, "pin_memory"));
  EXPECT_THAT(calling("empty_strided", Ints{2, 3}, Ints{}, None, None, cpu),
              Fails(OY_INVALID_ARGUMENT, "needs 2 strides"));
  EXPECT_THAT(calling("full", Ints{2}, 1e10, Float16, None, cpu),
              Fails(OY_INVALID_ARGUMENT, "float16"));
}

TEST_F(Factories, FactoriesFill) {
  EXPECT_EQ(layout_of(both("new_ones", sample({1}, Int8), Ints{2})), "int8 [2] [1]");
  EXPECT_TRUE(holds(both("new_full", x, Ints{2}, 7), {7, 7}));
  EXPECT_TRUE(holds(both("eye.m", 2, 3, Bool, None, Device::cpu()), {1, 0, 0, 0, 1, 0}));
  EXPECT_TRUE(holds(both("linspace", -1, 1, 5, None, None, Device::cpu()), {-1, -0.5, 0, 0.5, 1}));
  EXPECT_TRUE(holds(aten("linspace", 0.5, 10.5, 4, Int64), {0, 3, 6, 10}));
}

TEST_F(Factories, ListTheIndicesOfALowerTriangle) {
  const auto indices = [&](int64_t offset) {
    return both("tril_indices", 3, 2, offset, Int64, None, Device::cpu());
  };
  EXPECT_TRUE(holds(indices(0), {0, 1, 1, 2, 2, 0, 0, 1, 0, 1}));
  EXPECT_TRUE(holds(indices(-2), {2, 0}));
  EXPECT_EQ(sizes_of(indices(INT64_MAX)), (Ints{2, 6}));
  EXPECT_EQ(sizes_of(indices(INT64_MIN)), (Ints{2, 0}));
  EXPECT_THAT(calling("tril_indices", -1, 2), Fails(OY_INVALID_ARGUMENT, "negative"));
}

TEST_F(Factories, AFactoryTakesItsDTypeAndDeviceFromOut) {
  const Tensor out = runtime.empty({0}, Int16);
  aten("arange.start_out", 1, 7, 2, out);
  EXPECT_TRUE(holds(out, {1, 3, 5}));
  EXPECT_TRUE(holds(aten("randint.low_out", 4, 5, Ints{2}, out), {4, 4}));
  EXPECT_EQ(layout_of(aten("eye.out", 2, meta_twin(out))), "int16 [2, 2] [2, 1]");
}

TEST_F(Factories, WindowsAndGridsAreSampledEvenly) {
  EXPECT_TRUE(holds(aten("hann_window", 4), {0, 0.5, 1, 0.5}, 0, kClose));
  EXPECT_TRUE(holds(aten("hamming_window.periodic", 3, false), {0.08, 1, 0.08}, 0, kClose));
  const Tensor theta = tensor_of({1, 2, 3}, {2, 0, 10, 0, 1, 5});
  EXPECT_TRUE(holds(both("affine_grid_generator", theta, Ints{1, 1, 1, 2}, false), {9, 5, 11, 5}));
}

}  // namespace
}  // namespace opyard::test
