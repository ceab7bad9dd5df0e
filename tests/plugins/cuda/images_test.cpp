// Convolution, pooling, resizing and padding against cpu.
#include "tests/plugins/cuda/fixture.hpp"

namespace opyard::test {
namespace {

// Of 1, 2 and 3 spatial dimensions.
const std::array<Ints, 3> kImageSizes = {{{2, 4, 9}, {2, 4, 5, 7}, {2, 4, 4, 5, 6}}};

// The usual layouts, channels last, and an empty batch.
std::vector<Tensor> images_of(size_t rank, DType dtype) {
  Ints sizes = kImageSizes.at(rank - 1);
  std::vector<Tensor> all = layouts_of(sizes, dtype);
  Ints strides = strides_of(all[0]);
  for (size_t dim = 2; dim < strides.size(); ++dim) strides[dim] *= sizes[1];
  strides[1] = 1;
  all.push_back(all[0].as_strided(IntList(sizes), IntList(strides), 0));
  sizes[0] = 0;
  all.push_back(sample(sizes, dtype));
  return all;
}

Tensor weight_of(size_t rank, int64_t first, int64_t second, int64_t kernel, DType dtype) {
  Ints sizes = {first, second};
  sizes.resize(2 + rank, kernel);
  return layouts_of(sizes, dtype, 2)[1];
}

TEST_F(Cuda, ConvolutionsMatchInEachRankAndLayout) {
  for (const size_t rank : {1, 2, 3}) {
    for (const Tensor& x : images_of(rank, DType::Float32)) {
      for (const int64_t groups : {1, 2, 4}) {
        const Tensor bias = layouts_of({8}, x.dtype(), 3)[1];
        compare("convolution", x, weight_of(rank, 8, 4 / groups, 2, x.dtype()), bias, Ints{2},
                Ints{1}, Ints{3}, false, Ints{0}, groups);
        compare("convolution", x, weight_of(rank, 8, 4 / groups, 1, x.dtype()), None, Ints{1},
                Ints{0}, Ints{1}, false, Ints{0}, groups);
        compare("convolution", x, weight_of(rank, 4, 8 / groups, 2, x.dtype()), bias, Ints{2},
                Ints{2}, Ints{1}, true, Ints{1}, groups);
      }
    }
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, WithoutCudnnConvolutionsKeepWidePartialSums) {
  runtime = Runtime::from_text(cuda_manifest(build, "options = { cudnn = false }"));
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = sample({1, 4, 5, 7}, dtype);
    for (const int64_t groups : {1, 4}) {
      for (const bool transposed : {false, true}) {
        compare("convolution", x, sample({4, 4 / groups, 3, 2}, dtype, 2), sample({4}, dtype, 3),
                Ints{1, 3}, Ints{2, 0}, Ints{1, 2}, transposed, Ints{0}, groups);
      }
    }
  }
  EXPECT_EQ(errors, 0);
}

// Cut to 32 bits, this stride would be 1.
TEST_F(Cuda, AConvolutionTakesAStrideBeyond32Bits) {
  compare("convolution", sample({1, 2, 5, 7}), sample({3, 2, 2, 2}, DType::Float32, 2), None,
          Ints{(int64_t{1} << 32U) + 1, 1}, Ints{0}, Ints{1}, false, Ints{0}, 1);
  EXPECT_EQ(errors, 0);
}

// Some of cuDNN's engines give 0 for it.
TEST_F(Cuda, AConvolutionKeepsMinusInfinity) {
  for (const DType dtype : kFloatDTypes) {
    for (const int64_t kernel : {1, 3}) {
      const Tensor x = aten("contiguous", sample({2, 16, 9, 8}, dtype), MemoryFormat::ChannelsLast);
      const Tensor weight = aten("fill_.Scalar", sample({24, 16, kernel, kernel}, dtype), 1);
      const double low = dtype == DType::Float16 ? -30'000 : -1;
      for (const double value : {-kInf, kNan, low}) {
        aten("fill_.Scalar", x, value);
        compare("conv2d", x, weight, None, Ints{1, 1}, Ints{1, 1}, Ints{1, 1}, 1);
      }
    }
  }
  EXPECT_EQ(errors, 0);
}

// The columns of two of these images fit in the scratch memory.
TEST_F(Cuda, ALargeBatchIsConvolvedInParts) {
  const Tensor weight = sample({1, 1, 1200}, DType::Float64, 2);
  for (const bool transposed : {false, true}) {
    compare("convolution", sample({3, 1, transposed ? 1200 : 2399}, DType::Float64), weight, None,
            Ints{1}, Ints{0}, Ints{1}, transposed, Ints{0}, 1);
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, ColumnsMatch) {
  const Ints kernel = {2, 3}, dilation = {1, 2}, padding = {1, 0}, stride = {2, 1};
  for (const DType dtype : {DType::Bool, DType::Float16, DType::Float64}) {
    for (const Tensor& x : images_of(2, dtype)) {
      compare("im2col", x, kernel, dilation, padding, stride);
    }
    compare("im2col", sample({2, 5, 7}, dtype), kernel, dilation, padding, stride);
    for (const Tensor& x : layouts_of({12, 9}, dtype)) {
      compare("col2im", x, Ints{5, 7}, kernel, dilation, padding, stride);
    }
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, MaximaMatchInEachDtypeAndLayout) {
  for (const DType dtype : kNamedDTypes) {
    if (dtype == DType::Bool) continue;
    for (const Tensor& x : images_of(2, dtype)) {
      compare("max_pool2d", x, Ints{3}, Ints{2}, Ints{1});
      compare("max_pool2d_with_indices", x, Ints{2, 3}, Ints{2}, Ints{1}, Ints{2}, true);
      if (is_floating(dtype)) compare("adaptive_max_pool2d", x, Ints{3, 9});
    }
    // Its one window misses the image.
    compare("max_pool2d_with_indices", sample({1, 1, 1}, dtype), Ints{2}, Ints{1}, Ints{1},
            Ints{2});
  }
  for (const Tensor& x : images_of(3, DType::Float32)) {
    compare("max_pool3d", x, Ints{2}, Ints{1, 2, 3});
    compare("max_pool3d_with_indices", x, Ints{2, 3, 2}, Ints{2}, Ints{1});
    compare("adaptive_max_pool3d", x, Ints{3, 2, 4});
  }
  const Tensor special = tensor_of({1, 2, 4}, {kNan, 1, -kInf, -kInf, kNan, 2, -kInf, -kInf});
  compare("max_pool2d_with_indices", special, Ints{2});
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, AveragesMatchInEachDtypeAndLayout) {
  for (const DType dtype : {DType::Float16, DType::Float32, DType::Float64, DType::Int64}) {
    for (const Tensor& x : images_of(2, dtype)) {
      for (const bool counts_padding : {false, true}) {
        compare("avg_pool2d", x, Ints{3, 4}, Ints{3}, Ints{1}, true, counts_padding);
      }
      compare("avg_pool2d", x, Ints{2}, Ints{1}, Ints{0}, false, true, -3);
      if (is_floating(dtype)) compare("_adaptive_avg_pool2d", x, Ints{3, 9});
    }
  }
  for (const Tensor& x : images_of(3, DType::Float32)) {
    compare("avg_pool3d", x, Ints{2, 3, 2}, Ints{2}, Ints{1});
    compare("_adaptive_avg_pool3d", x, Ints{3, 2, 4});
  }
  compare("avg_pool2d", sample({3, 5, 7}), Ints{2});
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, ResizingMatches) {
  ulps = 64;
  least_magnitude = 1;
  for (const DType dtype : {DType::UInt8, DType::BFloat16, DType::Float32, DType::Float64}) {
    for (const Tensor& x : images_of(2, dtype)) {
      for (const Ints& size : std::vector<Ints>{{10, 3}, {5, 9}}) {
        compare("upsample_nearest2d", x, size);
        compare("_upsample_nearest_exact2d", x, size, 1.5, 0.75);
        if (!is_floating(dtype)) continue;
        for (const char* name : {"upsample_bilinear2d", "upsample_bicubic2d",
                                 "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"}) {
          compare(name, x, size, size[0] == 5);
        }
      }
    }
  }
  for (const Tensor& x : images_of(1, DType::Float32)) {
    compare("upsample_nearest1d", x, Ints{4});
    compare("upsample_linear1d", x, Ints{20}, false);
  }
  for (const Tensor& x : images_of(3, DType::Float32)) {
    compare("upsample_nearest3d", x, Ints{3, 7, 2});
    compare("upsample_trilinear3d", x, Ints{3, 7, 2}, true);
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, EdgePaddingMatches) {
  const Ints amounts = {3, 2, -1, 4, 0, -2};
  for (const DType dtype : {DType::Int8, DType::Float16, DType::Float64}) {
    for (const size_t rank : {1, 2, 3}) {
      const Ints padding(amounts.begin(), amounts.begin() + static_cast<int>(2 * rank));
      for (const std::string name : {"reflection_pad", "replication_pad"}) {
        for (const Tensor& x : images_of(rank, dtype)) {
          compare(name + std::to_string(rank) + 'd', x, padding);
        }
      }
    }
  }
  compare("replication_pad1d", sample({2, 3}), Ints{7, -1});
  // To three-dimensional padding, each of these is one volume without a batch.
  for (const Tensor& volume : images_of(2, DType::Float32)) {
    if (volume.numel() != 0) compare("reflection_pad3d", volume, amounts);
  }
  EXPECT_EQ(errors, 0);
}

}  // namespace
}  // namespace opyard::test
