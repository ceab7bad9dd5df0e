// Attention against the same in float64 on cpu.
#include <opyard/autograd.hpp>

#include "tests/plugins/cpu/fused/fixture.hpp"
#include "tests/plugins/cuda/fixture.hpp"

namespace opyard::test {
namespace {

struct Attention {
  Tensor query, key, value;
  MaybeTensor mask{};
  bool is_causal = false;
  std::optional<double> scale{};
};

class CudaAttention : public Cuda {
 protected:
  Tensor noise_of(const Ints& sizes, DType dtype, uint32_t seed = 1) const {
    return aten("to.dtype", noise(sizes, seed), dtype);
  }

  // The query's heads lie as a linear layer leaves them. Its scores differ by several units.
  Attention operands(DType dtype, const Ints& query, int64_t key_heads, int64_t keys,
                     int64_t value_width = 0) const {
    const Tensor rows = aten("mul.Scalar", noise({query[0], query[2], query[1], query[3]}), 8);
    return {
        aten("transpose.int", aten("to.dtype", rows, dtype), 1, 2),
        noise_of({query[0], key_heads, keys, query[3]}, dtype, 2),
        noise_of({query[0], key_heads, keys, value_width > 0 ? value_width : query[3]}, dtype, 3)};
  }

  template <class Move>
  Tensor attend(const Attention& job, const Move& move) const {
    return aten("scaled_dot_product_attention", move(job.query), move(job.key), move(job.value),
                job.mask ? move(*job.mask) : MaybeTensor(), 0.0, job.is_causal, job.scale,
                job.query.dim() > 2 && job.query.size(-3) > job.key.size(-3));
  }

  Tensor on_gpu(const Attention& job) const {
    return to_cpu(attend(job, [&](const Tensor& each) { return to_gpu(each); }));
  }

  // Values are at most 1. A 16-bit result and its weights are each rounded once.
  void expect_right(const Attention& job) const {
    const Tensor result = on_gpu(job);
    const Tensor expected = attend(job, [&](const Tensor& each) {
      return is_floating(each.dtype()) ? aten("to.dtype", each, DType::Float64) : each;
    });
    const DType dtype = job.query.dtype();
    EXPECT_EQ(layout_of(result), layout_of(attend(job, std::identity())));
    EXPECT_TRUE(holds(result, values_of(expected), 0,
                      (element_size(dtype) == 2 ? 0.75 : 40) * epsilon(dtype)))
        << layout_of(job.query) << " over " << layout_of(job.value) << ", causal: " << job.is_causal
        << ", mask: " << (job.mask ? layout_of(*job.mask) : "none");
  }

  void set(const Tensor& tensor, const Ints& index, double value) const {
    Tensor part = tensor;
    for (const int64_t place : index) part = aten("select.int", part, 0, place);
    aten("fill_.Scalar", part, value);
  }
};

TEST_F(CudaAttention, MatchesAtEachWidth) {
  for (const DType dtype : kFloatDTypes) {
    for (const int64_t width : {5, 64, 80, 256, 264}) {
      Attention job = operands(dtype, {1, 2, 19, width}, 2, 70);
      job.is_causal = width == 80;
      expect_right(job);
    }
    expect_right(operands(dtype, {1, 1, 3, 24}, 1, 9, 136));
  }
}

TEST_F(CudaAttention, MatchesAcrossBlocksOfQueriesAndKeys) {
  for (const DType dtype : {DType::BFloat16, DType::Float32}) {
    for (const auto& [queries, keys] : {std::pair(129, 129), {200, 64}, {70, 193}, {1, 1}}) {
      for (const bool is_causal : {false, true}) {
        Attention job = operands(dtype, {2, 3, queries, 16}, queries == 70 ? 1 : 3, keys);
        job.is_causal = is_causal;
        expect_right(job);
      }
    }
  }
}

TEST_F(CudaAttention, DecodingSplitsTheKeysAndSharesThem) {
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32}) {
    Attention job = operands(dtype, {2, 6, 1, 64}, 2, 1100);
    expect_right(job);
    job.mask = aten("lt.Scalar", aten("arange", 1100), 300);  // some parts see no key
    expect_right(job);
    job = operands(dtype, {1, 2, 90, 8}, 1, 600);
    job.is_causal = true;
    expect_right(job);
  }
}

TEST_F(CudaAttention, TakesMasksOfEveryKind) {
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float64}) {
    for (const int64_t keys : {80, 77}) {
      Attention job = operands(dtype, {2, 4, 9, 16}, 2, keys);
      for (const Ints& shape : {Ints{9, keys}, {2, 1, 1, keys}, {1, 4, 9, keys}, {2, 4, 9, 1}}) {
        for (const Tensor& mask :
             {aten("gt.Scalar", noise(shape), -0.5), noise(shape), noise_of(shape, dtype)}) {
          job.mask = mask;
          expect_right(job);
        }
      }
      job.mask = aten("t", noise({keys, 9}));
      expect_right(job);
    }
  }
}

TEST_F(CudaAttention, KeysPastAllThatAMaskShowsAreNotRead) {
  Attention job = operands(DType::BFloat16, {2, 2, 150, 8}, 1, 320);
  const Tensor mask = aten("tril", aten("ones", Ints{2, 2, 150, 320}, DType::Bool), 20);
  job.mask = mask;
  set(mask, {0, 1, 3, 200}, 1);  // an early row sees further than the last of its block
  set(mask, {1}, 0);
  expect_right(job);
  const Values expected = values_of(on_gpu(job));
  set(job.value, {0, 0, 256}, kNan);
  EXPECT_TRUE(holds(on_gpu(job), expected));

  job = operands(DType::Float16, {1, 3, 1, 64}, 1, 2048);
  for (const int filled : {1, 64, 65, 2048}) {
    job.mask = aten("lt.Scalar", aten("arange", 2048), filled);
    expect_right(job);
  }
}

TEST_F(CudaAttention, OneHiddenKeyIsFoundAmongThoseThatAreShown) {
  Attention job = operands(DType::Float16, {1, 3, 50, 8}, 1, 320);
  for (const int64_t key : {0, 63, 64, 319}) {
    set(job.value, {0, 0}, 0);
    set(job.value, {0, 0, key}, 1);  // all that a row's result can come from
    job.scale = 1e-6;
    job.mask = aten("ones", Ints{50, 320}, DType::Bool);
    set(*job.mask, {41, key}, 0);
    expect_right(job);
  }
}

// These keys and values are more than the L2 cache is trusted with at once.
TEST_F(CudaAttention, HeadsAreWorkedOnInGroups) {
  if (build != Build::Real) GTEST_SKIP() << "it would take the interpreter minutes";
  expect_right(operands(DType::Float16, {1, 3, 130, 64}, 3, 30'000));
}

TEST_F(CudaAttention, KeepsItsGradient) {
  load("cpu_fallback = 'allow'");  // for the softmax's backward
  const Attention job = operands(DType::Float32, {1, 2, 3, 8}, 2, 5);
  const auto gradient_with = [&](const auto& move) {
    const Tensor query = require_grad(move(job.query));
    backward(
        aten("sum", aten("scaled_dot_product_attention", query, move(job.key), move(job.value))));
    return to_cpu(grad_of(query));
  };
  const Tensor gradient = gradient_with([&](const Tensor& each) { return to_gpu(each); });
  EXPECT_TRUE(holds(gradient, values_of(gradient_with(std::identity())), 0, 1e-5));
}

TEST_F(CudaAttention, TakesAnyRankBroadcastAndScale) {
  for (const DType dtype : {DType::BFloat16, DType::Float32}) {
    const auto of = [&](const Ints& query, const Ints& key, const Ints& value) {
      return Attention{noise_of(query, dtype), noise_of(key, dtype, 2), noise_of(value, dtype, 3)};
    };
    expect_right(of({5, 8}, {7, 8}, {7, 16}));
    expect_right(of({3, 5, 8}, {3, 7, 8}, {3, 7, 8}));
    expect_right(of({2, 1, 1, 5, 8}, {1, 3, 2, 7, 8}, {2, 3, 1, 7, 8}));
    expect_right(of({1, 12, 5, 8}, {2, 2, 7, 8}, {1, 3, 7, 8}));
    for (const double scale : {-0.5, 0.0, 2.0}) {
      Attention job = of({2, 5, 8}, {2, 7, 8}, {2, 7, 8});
      job.scale = scale;
      job.is_causal = true;
      expect_right(job);
    }
    for (const Tensor& key : layouts_of({1, 2, 7, 8}, dtype)) {
      expect_right({noise_of({1, 2, 5, 8}, dtype), key, noise_of({1, 2, 7, 8}, dtype)});
    }
  }
}

TEST_F(CudaAttention, HiddenRowsGiveZerosAndANanStays) {
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32}) {
    for (const int64_t keys : {20, 700}) {
      Attention job = operands(dtype, {1, 2, 5, 8}, 2, keys);
      const Tensor mask = aten("zeros", Ints{5, keys});
      set(mask, {0}, -kInf);
      set(mask, {1}, std::numeric_limits<float>::lowest());  // which drowns each score alike
      set(mask, {2, 3}, kInf);
      set(job.query, {0, 0, 3, 1}, kNan);
      set(job.key, {0, 1, keys - 1, 0}, kNan);
      job.mask = mask;
      expect_right(job);
      const Values result = values_of(on_gpu(job));
      EXPECT_EQ(result[0], 0);
      EXPECT_TRUE(std::isnan(result[24])) << "in the row of the query that has one";
      job.mask = aten("eq.Scalar", mask, 0);
      expect_right(job);
    }
  }
}

TEST_F(CudaAttention, WideScoresAreMadeABlockAtATime) {
  if (build != Build::Real) GTEST_SKIP() << "too large for the interpreter";
  Attention job = operands(DType::Float32, {1, 4, 6000, 8}, 2, 6000);
  for (const bool is_causal : {false, true}) {
    job.is_causal = is_causal;
    EXPECT_TRUE(holds(on_gpu(job), values_of(attend(job, std::identity())), 0, 1e-5));
  }
  EXPECT_LT(gpu().memory_stats().peak_used_bytes, sizeof(float) * 4 * 6000 * 6000 * 2 / 3);
}

TEST_F(CudaAttention, ADecomposedSixteenBitModelWidensAllButItsMask) {
  const std::array operands = {noise({6, 5, 8}), noise({6, 8, 7}, 2), noise({6, 7, 4}, 3),
                               noise_of({5, 7}, DType::BFloat16, 4)};
  const auto attend = [&](const auto& move) {
    return runtime.op("cuda::bmm_attention")(move(operands[0]), move(operands[1]),
                                             move(operands[2]), move(operands[3]), Ints{2, 3, 5, 7},
                                             Ints{6, 5, 7});
  };
  const Tensor result = attend([&](const Tensor& each) { return to_gpu(each); });
  EXPECT_TRUE(holds(to_cpu(result), values_of(attend(std::identity())), 0, 1e-5));
}

TEST_F(CudaAttention, RepeatedHeadsAreReadWhereTheyLie) {
  const Attention job = operands(DType::BFloat16, {1, 6, 2, 8}, 2, 30);
  const auto grouped = [&](const Ints& repeated, const Ints& joined) {
    return to_cpu(runtime.op("cuda::grouped_attention")(to_gpu(job.query), to_gpu(job.key),
                                                        to_gpu(job.value), None, repeated, joined,
                                                        false, None));
  };
  const Values expected = values_of(on_gpu(job));
  EXPECT_TRUE(holds(grouped({1, 2, 3, 30, 8}, {1, 6, 30, 8}), expected));
  EXPECT_TRUE(holds(grouped({-1, -1, 3, -1, -1}, {1, -1, 30, 8}), expected)) << "by its pattern";
}

}  // namespace
}  // namespace opyard::test
