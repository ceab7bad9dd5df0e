// Pointwise kernels, copies, reductions and pools on each of their paths: in packs, with a rest,
// misaligned, in several blocks, and beyond 32 bits.
#include <cmath>
#include <numbers>

#include "cuda/kernels/narrow_walk.hpp"
#include "tests/plugins/cuda/stand_in_fixture.hpp"

namespace opyard::test {
namespace {

namespace kernels = cuda::kernels;

constexpr std::array kModelDTypes = {DType::Float16, DType::BFloat16, DType::Float32};

Tensor view(const Ints& sizes, const Ints& strides, int64_t offset, DType dtype) {
  int64_t last = offset;
  for (size_t dim = 0; dim < sizes.size(); ++dim) last += (sizes[dim] - 1) * strides[dim];
  return sample({last + 20}, dtype, 5).as_strided(sizes, strides, offset);
}

// A bias, a column, a number, a view of heads, padded rows, and two that packs do not suit.
std::vector<Tensor> operands_for_3x5x32(DType dtype) {
  return {sample({32}, dtype, 2),
          sample({3, 5, 1}, dtype, 2),
          sample({}, dtype, 2),
          view({3, 5, 32}, {32, 96, 1}, 0, dtype),
          view({3, 5, 32}, {240, 48, 1}, 16, dtype),
          view({3, 5, 32}, {240, 48, 1}, 1, dtype),
          view({3, 5, 32}, {165, 33, 1}, 0, dtype)};
}

TEST(Divisor, GivesTheQuotientAndTheRemainder) {
  constexpr uint32_t kLargest = kernels::kNarrowLimit - 1;
  for (const uint32_t value : {1U, 2U, 3U, 7U, 641U, 65535U, 65536U, (1U << 30U) + 1, kLargest}) {
    const uint32_t multiple = kLargest / value * value;
    for (const uint32_t number : {0U, 1U, value - 1, value, multiple - 1, multiple, kLargest}) {
      uint32_t quotient = number;
      EXPECT_EQ(kernels::Divisor(value).take_digit(quotient), number % value);
      EXPECT_EQ(quotient, number / value) << number << " / " << value;
    }
  }
}

TEST(NarrowWalk, ItsPiecesReachEachElementOnce) {
  using Place = std::pair<int64_t, int64_t>;
  const kernels::Walk<2> walk(Ints{3, 2, 5, 7},
                              {Ints{70, 35, 7, 1}, Ints{1, int64_t{1} << 33U, 3, 1'000'000'007}});
  std::vector<Place> expected;
  expected.reserve(walk.count);
  for (int64_t i = 0; i < walk.count; ++i)
    expected.emplace_back(walk.at(i).of[0], walk.at(i).of[1]);
  std::vector<Place> reached;
  kernels::for_each_narrow_piece(walk, 2, [&](const auto& piece, const auto& starts) {
    const kernels::NarrowWalk<2, 2> narrow(piece);
    for (uint32_t i = 0; i < narrow.count(); ++i) {
      reached.emplace_back(starts.of[0] + narrow.at(i).of[0], starts.of[1] + narrow.at(i).of[1]);
    }
  });
  std::ranges::sort(reached);
  EXPECT_EQ(reached, expected);
}

TEST_F(Cuda, BroadcastAndStridedOperandsMatch) {
  for (const DType dtype : kNamedDTypes) {
    const Tensor x = sample({3, 5, 32}, dtype);
    for (const Tensor& other : operands_for_3x5x32(dtype)) {
      compare("add.Tensor", x, other);
      compare("mul.Tensor", other, x);
      compare("lt.Tensor", x, other);
    }
    const Tensor low = sample({32}, dtype, 3);
    for (const Tensor& numbers : operands_for_3x5x32(DType::UInt8)) {
      const Tensor mask = aten("gt.Scalar", numbers, 3);
      compare("where.self", mask, x, low);
      compare("masked_fill.Scalar", x, mask, 1);
    }
    compare("add.Tensor", sample({2, 1, 2, 1, 2, 16}, dtype), sample({3, 1, 3, 1, 16}, dtype));
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, TheRestAfterTheLastPackIsComputed) {
  for (const DType dtype : {DType::UInt8, DType::BFloat16, DType::Float64}) {
    for (const int64_t length : {1, 15, 17, 4096, 4111}) {
      const Tensor x = sample({length}, dtype);
      compare("add.Tensor", x, sample({length}, dtype, 2));
      compare("mul.Tensor", sample({}, dtype, 2), x);
      compare("where.self", aten("gt.Scalar", x, 3), x, number(0));
      compare("fill_.Scalar", view({length}, {1}, 16, dtype), 9);
      compare("copy_", view({length}, {1}, 16, DType::Float16), x);
    }
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, CopiesMatchBetweenAllDtypesAndLayouts) {
  for (const DType to : kNamedDTypes) {
    const Tensor slice = view({3, 5, 32}, {320, 32, 1}, 64, to);
    for (const DType from : kNamedDTypes) compare("copy_", slice, sample({5, 32}, from, 2));
    for (const Tensor& from : operands_for_3x5x32(to)) compare("copy_", slice, from);
    compare("fill_.Scalar", slice, 1);
  }
  // Ties, the largest numbers and the smallest.
  const Tensor edges = vector_of({kNan, kInf, -kInf, 1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-11,
                                  0x1.fffffep127, 0x1p-133, 0x1p-24, -0.0, 65520});
  for (const DType dtype : kModelDTypes) compare("_to_copy", edges, dtype);
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, TransposesMatch) {
  for (const DType dtype : {DType::Int8, DType::BFloat16, DType::Float32, DType::Int64}) {
    const Tensor images = sample({2, 67, 5, 14}, dtype);
    compare("clone", images, MemoryFormat::ChannelsLast);
    compare("clone", aten("clone", images, MemoryFormat::ChannelsLast), MemoryFormat::Contiguous);
    compare("copy_", view({17, 3, 2, 16}, {200, 60, 20, 1}, 3, dtype),
            view({17, 3, 2, 16}, {1, 19, 1000, 60}, 1, dtype));
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, GeluOfEveryShortFloatIsAlmostExactlyRounded) {
  const Tensor all_bits = aten("arange.start", -32768, 32768, DType::Int16);
  for (const DType dtype : {DType::BFloat16, DType::Float16}) {
    const Tensor x = aten("view.dtype", all_bits, dtype);
    Values exact = values_of(x);
    for (double& value : exact) value *= std::erfc(-value / std::numbers::sqrt2) / 2;
    const double smallest = dtype == DType::Float16 ? 0x1p-24 : 0x1p-133;
    EXPECT_TRUE(holds(to_cpu(aten("gelu", to_gpu(x))), exact, 0.55 * epsilon(dtype), smallest));
  }
}

TEST_F(Cuda, OffsetsBeyond32BitsAreRight) {
  constexpr int64_t kFar = kernels::kNarrowLimit + 64;
  const Tensor room = empty(runtime.host(), Ints{kFar + 64}, DType::UInt8, kGpu, runtime.get());
  const Tensor far = room.as_strided({2, 2, 16}, {kFar, 32, 1}, 0);
  const Tensor x = sample({2, 2, 16}, DType::UInt8);
  aten("copy_", far, to_gpu(x));
  aten("add_.Tensor", far, far);
  const Tensor twice = aten("add.Tensor", x, x);
  EXPECT_TRUE(is_near(aten("clone", far), twice));
  EXPECT_TRUE(is_near(aten("clone", room.as_strided({16}, {1}, kFar)),
                      aten("select.int", aten("select.int", twice, 0, 1), 0, 0)));
  for (const Ints& dims : std::vector<Ints>{{0}, {2}, {0, 2}}) {
    EXPECT_TRUE(is_near(aten("sum.dim_IntList", far, dims), aten("sum.dim_IntList", twice, dims)));
  }
}

TEST_F(Cuda, InPlaceAndOutCallsLeaveTheRestOfTheStorage) {
  for (const Tensor& x : operands_for_3x5x32(DType::BFloat16)) {
    compare("mul_.Tensor", x, x);
    compare("sub_.Scalar", x, 4);
    compare("relu_", x);
    compare("add.out", sample(sizes_of(x), DType::BFloat16, 3), x, 2, x);
  }
  // These overlap their destination, which so must be written last.
  const Tensor storage = sample({4096});
  compare("add_.Tensor", storage.as_strided({64, 32}, {64, 1}, 0),
          storage.as_strided({64, 32}, {1, 64}, 0));
  compare("add_.Tensor", storage.as_strided({2048}, {2}, 0), storage.as_strided({}, {}, 0));
  EXPECT_EQ(errors, 0);
}

TEST_F(CudaStandIn, InPlaceAndOutCallsAreOneLaunch) {
  const Tensor x = to_gpu(sample({8, 8}));
  const Tensor out = to_gpu(sample({8, 8}));
  machine = {};
  aten("add_.Tensor", x, out);
  aten("relu_", aten("t", x));
  aten("mul.out", x, x, out);
  EXPECT_EQ(machine.launches, 3);
  EXPECT_EQ(machine.copies, 0);
}

TEST_F(Cuda, ACpuKernelDoesNotWriteToADestinationOnTheGpu) {
  EXPECT_THAT([&] { aten("neg.out", sample({8}), to_gpu(sample({8}))); },
              Fails(OY_INVALID_ARGUMENT, "the result is on cpu"));
}

TEST_F(CudaStandIn, BroadcastsTakeFewInstructionsForAnElement) {
  const Tensor x = to_gpu(sample({64, 768}, DType::BFloat16));
  for (const Ints& sizes : std::vector<Ints>{{64, 768}, {768}, {64, 1}}) {
    const Tensor other = to_gpu(sample(sizes, DType::BFloat16));
    gpu().synchronize();
    machine = {};
    aten("add.Tensor", x, other);
    gpu().synchronize();
    const double count = static_cast<double>(machine.instructions) / static_cast<double>(x.numel());
    EXPECT_LE(count, sizes == sizes_of(x) ? 12 : 16) << layout_of(other);
  }
}

TEST_F(Cuda, ReductionsInPacksMatch) {
  ulps = 2;
  for (const DType dtype : {DType::UInt8, DType::Float16, DType::BFloat16, DType::Float32}) {
    const auto compare_over = [&](const Tensor& x, const Ints& dims) {
      compare("amin", x, dims);
      compare("sum.dim_IntList", x, dims);
      if (is_floating(dtype)) compare("mean.dim", x, dims, true);
    };
    const Tensor images = sample({3, 40, 4, 8}, dtype);
    compare_over(aten("clone", images, MemoryFormat::ChannelsLast), {2, 3});
    compare_over(images, {0, 2, 3});
    compare_over(sample({150, 48}, dtype), {0});
    compare_over(view({32, 3, 5}, {1, 32, 96}, 0, dtype), {2});
    compare_over(view({3, 7}, {16, 1}, 0, dtype), {1});
    // The last part has only the rest.
    compare("amax", sample({3 * 8192 + 1}, dtype));
    compare("sum.dim_IntList", sample({3 * 8192 + 3}, dtype), None, false, DType::Float32);
  }
  // More axes than a kernel takes, along the lines and between them.
  const Tensor x = layouts_of(Ints(10, 2))[2];
  compare("mean.dim", x, Ints{0, 2, 4, 6, 8});
  compare("sum.dim_IntList", x, Ints{4});
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, PoolsOfChannelsLastImagesMatch) {
  ulps = 2;
  for (const DType dtype : kModelDTypes) {
    const Tensor x = aten("clone", sample({2, 24, 13, 11}, dtype), MemoryFormat::ChannelsLast);
    for (const bool ceil_mode : {false, true}) {
      compare("max_pool2d", x, Ints{3, 3}, Ints{2, 2}, Ints{1, 1}, Ints{1, 1}, ceil_mode);
      compare("max_pool2d", x, Ints{2, 3}, Ints{3, 2}, Ints{1, 0}, Ints{3, 2}, ceil_mode);
      for (const bool counts_padding : {false, true}) {
        compare("avg_pool2d", x, Ints{4, 3}, Ints{3, 3}, Ints{2, 1}, ceil_mode, counts_padding);
      }
    }
    compare("avg_pool2d", x, Ints{2, 2}, Ints{2, 2}, Ints{0, 0}, false, true, 3);
    compare("_adaptive_avg_pool2d", x, Ints{5, 14});
    compare("adaptive_avg_pool2d", x, Ints{1, 1});
    aten("fill_.Scalar", x.as_strided({5}, {701}, 0), kNan);
    aten("fill_.Scalar", x.as_strided({2000}, {1}, 4000), -kInf);
    compare("max_pool2d", aten("slice.Tensor", x, 1, 8, 24), Ints{2, 2});
  }
  EXPECT_EQ(errors, 0);
}

}  // namespace
}  // namespace opyard::test
