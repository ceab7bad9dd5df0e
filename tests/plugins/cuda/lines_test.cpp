// Reductions, sorts, scans and norms against cpu.
#include "tests/plugins/cuda/fixture.hpp"

namespace opyard::test {
namespace {

Tensor special_rows(DType dtype) {
  return tensor_of(
      {4, 4}, {1, kNan, -kInf, kNan, -kInf, -kInf, -kInf, -kInf, 0, -0.0, kInf, -2, -0.0, 0, 0, 0},
      dtype);
}

TEST_F(Cuda, ReductionsMatchInEachDtypeAndLayout) {
  ulps = 2;
  for (const DType dtype : kNamedDTypes) {
    for (const Tensor& x : layouts_of({3, 20, 2}, dtype)) {
      for (const Ints& dims : std::vector<Ints>{{}, {1}, {0, 2}}) {
        for (const char* name : {"amax", "amin", "any.dims", "all.dims"}) compare(name, x, dims);
        compare("mean.dim", x, dims, true, is_floating(dtype) ? dtype : DType::Float16);
      }
      compare("prod.dim_int", x, 0);
    }
    compare("prod", sample({2, 2}, dtype), dtype);
  }
  for (const char* name : {"amax", "amin", "any.dims", "all.dims", "mean.dim"}) {
    compare(name, special_rows(DType::Float32), Ints{1});
    compare(name, sample({}), Ints{0});
    compare(name, sample({20011}), Ints{0});
  }
  for (const char* name : {"any.dims", "all.dims", "mean.dim"}) {
    compare(name, sample({3, 0}), Ints{1});
  }
  compare("any.dims", sample({256}, DType::UInt8));
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, ExtremesAndSortsMatchInEachDtypeAndLayout) {
  const auto compare_along = [&](const Tensor& x, int64_t dim) {
    compare("max.dim", x, dim);
    compare("min.dim", x, dim, true);
    for (const bool descending : {false, true}) compare("sort.stable", x, true, dim, descending);
  };
  for (const DType dtype : kNamedDTypes) {
    for (const Tensor& x : layouts_of({3, 17, 2}, dtype)) compare_along(x, 1);
    if (is_floating(dtype)) compare_along(special_rows(dtype), 1);
  }
  // Each size of team, and up to four merges.
  for (const Ints& sizes : std::vector<Ints>{{}, {1}, {64, 33}, {65, 2}, {1031}, {3, 0}}) {
    compare_along(sample(sizes), 0);
  }
  compare_along(int64s_of({INT64_MAX - 1, INT64_MIN, INT64_MAX, INT64_MIN + 1, 0}), 0);
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, TopkMatchesWhereNoElementsAreEqual) {
  Values values(size_t{70} * 3);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * 37 % 211);
  for (const DType dtype : {DType::UInt8, DType::BFloat16, DType::Float32}) {
    const Tensor x = tensor_of({70, 3}, values, dtype);
    for (const int64_t k : {0, 1, 5, 70}) {
      compare("topk", x, k, 0, true);
      compare("topk", aten("t", x), k, 1, false);
    }
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, RunningTotalsMatch) {
  for (const DType dtype : kNamedDTypes) {
    for (const Tensor& x : layouts_of({2, 70, 3}, dtype)) {
      compare("cumsum", x, 1);
      compare("cumprod", x, -1);
    }
  }
  // Two levels of parts.
  compare("cumsum", sample({2, 1100}), 1);
  compare("cumprod", aten("bitwise_or.Scalar", sample({1100}, DType::Int64), 1), 0);
  compare("cumsum", vector_of({0.5, 100.5, 100.5}), 0, DType::Int8);
  compare("cumsum", special_rows(DType::Float32), 1);
  compare("cumsum", sample({}), 0);
  compare("cumsum", sample({3, 0}), 0);
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, NormsMatchInEachDtypeAndLayout) {
  ulps = 64;
  least_magnitude = 1;
  for (const DType dtype : kFloatDTypes) {
    for (const DType kind : {dtype, element_size(dtype) == 2 ? DType::Float32 : dtype}) {
      const Tensor weight = layouts_of({6}, kind, 2)[1];
      const Tensor bias = sample({6}, kind, 3);
      std::vector<Tensor> inputs = layouts_of({2, 6, 3, 6}, dtype);
      inputs.push_back(aten("contiguous", inputs[0], MemoryFormat::ChannelsLast));
      for (const Tensor& x : inputs) {
        compare("native_layer_norm", x, Ints{6}, weight, bias, 1e-5);
        compare("native_layer_norm", x, Ints{3, 6}, None, None, 0.5);
        compare("native_group_norm", x, weight, bias, 2, 6, 18, 3, 1e-5);
        compare("_native_batch_norm_legit.no_stats", x, None, bias, true, 0.1, 1e-5);
        compare("_native_batch_norm_legit_no_training", x, weight, None, bias, weight, 0.1, 1e-5);
      }
    }
  }
  compare("native_layer_norm", sample({2, 1031}), Ints{1031}, sample({1031}), None, 1e-5);
  compare("native_layer_norm", sample({2, 0}), Ints{0}, None, None, 1e-5);
  compare("native_layer_norm", sample({0, 2}), Ints{2}, None, None, 1e-5);
  compare("native_group_norm", sample({0, 2, 3}), None, None, 0, 2, 3, 1, 1e-5);
  compare("_native_batch_norm_legit.no_stats", tensor_of({2, 1}, {3, 3}), None, None, true, 0.1,
          0.0);
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, ALargeMeanDoesNotDrownTheVariance) {
  const Tensor x = to_gpu(vector_of({1e6 - 1, 1e6 + 1}));
  EXPECT_TRUE(holds(to_cpu(aten("layer_norm", x, Ints{2}, None, None, 0.0)), {-1, 1}));
}

TEST_F(Cuda, TrainingMovesTheRunningStatistics) {
  ulps = 8;
  const Tensor x = sample({4, 3, 5});
  for (const Tensor& mean : layouts_of({3})) {
    const Tensor variance = layouts_of({3}, DType::Float32, 2)[1];
    const Tensor gpu_mean = to_gpu(mean);
    const Tensor gpu_variance = to_gpu(variance);
    aten("batch_norm", to_gpu(x), None, None, gpu_mean, gpu_variance, true, 0.25, 1e-5, false);
    aten("batch_norm", x, None, None, mean, variance, true, 0.25, 1e-5, false);
    EXPECT_TRUE(is_near(gpu_mean, mean));
    EXPECT_TRUE(is_near(gpu_variance, variance));
  }
}

TEST_F(Cuda, CompositesOfThemNeedNoFallback) {
  ulps = 64;
  least_magnitude = 1;
  const Tensor x = sample({2, 4, 5, 6});
  compare("var.correction", x, Ints{1, 3});
  compare("argmax", x);
  compare("_log_softmax", x, 1, false);
  compare("rms_norm", x, Ints{6});
  compare("cat", std::vector{x, sample({2, 1, 5, 6}, DType::Int8)}, 1);
  compare("constant_pad_nd", x, Ints{1, -2}, 3);
  compare("baddbmm", sample({4}), sample({2, 3, 5}), sample({2, 5, 4}), 2, 3);
  const Tensor keys = sample({2, 2, 5, 6}, DType::Float32, 2);
  compare("scaled_dot_product_attention", x, keys, keys, None, 0.0, true, 0.125, true);
  compare("scaled_dot_product_attention", x, x, x, sample({5, 5}, DType::Bool), 0.0, false, 0.125);
  EXPECT_EQ(errors, 0);
}

}  // namespace
}  // namespace opyard::test
