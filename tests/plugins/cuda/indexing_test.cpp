// Gathers, scatters and rearrangements against cpu. The samples are from 1 to 7, so as indices they
// fit a size of 8, and repeat.
#include "tests/plugins/cuda/fixture.hpp"

namespace opyard::test {
namespace {

using Indices = std::vector<std::optional<Tensor>>;

Tensor indices(const Ints& sizes) { return sample(sizes, DType::Int64, 3); }

TEST_F(Cuda, GathersMatchInEachDtypeAndLayout) {
  for (const DType dtype : kNamedDTypes) {
    for (const Tensor& x : layouts_of({8, 9}, dtype)) {
      for (const Tensor& index : layouts_of({3, 5}, DType::Int32, 2)) {
        compare("embedding", x, index);
        compare("gather", x, 0, index);
        compare("gather", x, 1, index);
      }
      compare("index_select", x, 1, layouts_of({4}, DType::Int64)[1]);
      compare("index.Tensor", x, Indices{indices({3, 1}), int64s_of({-9, 8, 0, -1})});
    }
  }
  const Tensor cube = sample({8, 3, 8});
  compare("index.Tensor", cube, Indices{indices({2}), None, indices({2})});
  compare("index.Tensor", cube, Indices{None, None, indices({})});
  compare("gather", cube, 0, indices({4}).as_strided({4, 3, 8}, {1, 0, 0}, 0));
  compare("index_select", sample({}), 0, int64s_of({0}));
  compare("embedding", sample({8, 3}), indices({0, 2}));
  compare("embedding", sample({8, 300}), indices({50}));
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, ScattersWithRepeatedIndicesMatchInEachDtypeAndLayout) {
  for (const DType dtype : kNamedDTypes) {
    for (const Tensor& x : layouts_of({8, 8}, dtype)) {
      const Tensor rows = layouts_of({11, 8}, dtype, 2)[2];
      compare("index_copy", x, 0, indices({11}), rows);
      compare("index_add", x, 0, indices({11}), rows, 3);
      compare("scatter.src", x, 0, indices({11, 5}), rows);
      compare("scatter.value", x, 1, indices({6, 3}), 1);
      compare("scatter_add", x, 1, layouts_of({7, 6}, DType::Int64)[1], rows);
      for (const bool accumulates : {false, true}) {
        compare("index_put", x, Indices{None, int64s_of({-1, 7, 2})}, sample({3}, dtype, 2),
                accumulates);
      }
    }
  }
  const Tensor same_index = int64s_of({2}).as_strided({5, 3}, {0, 0}, 0);
  compare("scatter_add", sample({4, 3}), 0, same_index, sample({5, 3}));
  compare("scatter.src", sample({8}), 0, indices({700}), sample({700}, DType::Float32, 2));
  compare("scatter.src", sample({}), 0, tensor_of({}, {0}, DType::Int64), sample({2}));
  compare("index_add", sample({8, 2}), 0, indices({0}), sample({0, 2}));
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, ScattersReduceAsOnCpu) {
  for (const char* reduce : {"sum", "prod", "mean", "amax", "amin"}) {
    for (const bool includes_self : {false, true}) {
      for (const DType dtype : {DType::Int8, DType::Float16, DType::Float64}) {
        compare("scatter_reduce.two", sample({8, 3}, dtype), 0, indices({9, 3}),
                aten("neg", sample({9, 3}, dtype, 2)), reduce, includes_self);
      }
      compare("scatter_reduce.two", vector_of({kNan, 1, 2}), 0, int64s_of({0, 1, 1, 2}),
              vector_of({1, kNan, 3, -kInf}), reduce, includes_self);
    }
  }
  EXPECT_EQ(errors, 0);
}

// Rows move in units of up to 16 bytes, as far as their length and both sides' alignment allow.
TEST_F(Cuda, RowsMoveRightAtEachAlignment) {
  for (const DType dtype : {DType::UInt8, DType::BFloat16, DType::Float64}) {
    const Tensor all = sample({400}, dtype);
    for (const auto [length, stride, offset] :
         {std::array<int64_t, 3>{32, 32, 0}, {32, 36, 0}, {32, 32, 2}, {24, 32, 0}, {6, 7, 1}}) {
      const Tensor x = all.as_strided({8, length}, {stride, 1}, offset);
      compare("embedding", x, indices({2, 3}));
      compare("index_copy_", x, 0, indices({5}), sample({5, length}, dtype, 2));
      compare("index_copy_", sample({8, length}, dtype, 2), 0, indices({8}), x);
    }
    const Tensor cube = sample({8, 8, 16}, dtype);
    compare("index.Tensor", cube, Indices{indices({3, 1}), indices({2})});
    compare("index_put_", cube, Indices{indices({3, 1}), indices({2})}, sample({16}, dtype, 2));
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, InPlaceScattersWriteOnlyTheNamedElements) {
  for (const DType dtype : {DType::Int32, DType::Float16}) {
    for (const Tensor& x : layouts_of({8, 8}, dtype)) {
      const Tensor rows = sample({5, 8}, dtype, 2);
      compare("index_copy_", x, 0, indices({5}), rows);
      compare("index_add_", x, 0, indices({5}), rows, -2);
      compare("index_put_", x, Indices{indices({5})}, rows, true);
      compare("scatter_.src", x, 1, indices({4, 6}), rows);
      compare("scatter_.value", x, 0, indices({2, 3}), 0);
      compare("scatter_add_", x, 0, indices({5, 3}), rows);
      compare("scatter_reduce_.two", x, 0, indices({5, 3}), rows, "amax", false);
      compare("index_copy.out", x, 0, indices({5}), rows, layouts_of({8, 8}, dtype, 4)[1]);
    }
  }
  compare("index_put_", sample({8}, DType::Int64), Indices{indices({2})}, number(3));
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, InPlaceScattersReadWhatTheyOverwriteBeforehand) {
  const Tensor shift = int64s_of({1, 2, 3, 0});
  const Tensor x = sample({4, 40});
  compare("index_copy_", x, 0, shift, x);
  compare("index_add_", x, 0, shift, x);
  compare("index_copy_", x, 0, int64s_of({1, 2}), x.as_strided({2, 40}, {80, 1}, 0));
  compare("scatter_.src", shift, 0, shift, int64s_of({3, 3, 2, 1}));
  // The first two columns, with the next two as their source.
  compare("index_copy_", x.as_strided({4, 2}, {40, 1}, 0), 0, int64s_of({1, 2, 3, 0}),
          x.as_strided({4, 2}, {40, 1}, 2));
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, AnOutTensorOnAnotherDeviceIsRefused) {
  const Tensor x = sample({3});
  EXPECT_THAT([&] { aten("add.out", x, x, 1, to_gpu(x)); }, Fails(OY_INVALID_ARGUMENT, "cuda"));
}

TEST_F(Cuda, ScattersOfManyKeysMatch) {
  // Runs of about 700 and one of 4500, so that tiles of both levels are used.
  const Tensor repeated = indices({5000});
  const Tensor mostly_one = aten("cat", std::vector{indices({37}), aten("full", Ints{4500}, 3)});
  for (const Tensor& index : {repeated, mostly_one}) {
    const int64_t count = index.numel();
    compare("index_copy", sample({8, 2}), 0, index, sample({count, 2}, DType::Float32, 2));
    compare("index_add", sample({8, 2}), 0, index, sample({count, 2}, DType::Float32, 2), -3);
    compare("scatter_reduce.two", sample({8}, DType::Int16), 0, index,
            sample({count}, DType::Int16, 2), "mean", false);
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, IntegerSumsCarryAndWrapInSmallAndLargeTensors) {
  const Tensor terms = aten("repeat", int64s_of({-1, 0xFFFF'FFFF, INT64_MAX, 5, 0}), Ints{200});
  for (const int64_t size : {8, 5000}) {
    for (const DType dtype : {DType::Int64, DType::Int32}) {
      compare("index_add", sample({size}, dtype), 0, indices({1000}),
              aten("to.dtype", terms, dtype), 3);
    }
  }
  compare("bincount", indices({3000}));
  compare("bincount", indices({300}), sample({300}));
  compare("histc", sample({3000}), 5, 2, 6);
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, EachKindOfScatterLeavesOutABadIndexAndReportsIt) {
  for (const int64_t count : {2, 2100}) {
    Ints places(count, 1);
    places.back() = 3;
    const Tensor index = to_gpu(int64s_of(places));
    for (const DType dtype : {DType::Int64, DType::Float32}) {
      const Tensor x = aten("zeros", Ints{3}, dtype, None, kGpu);
      const Tensor ones = aten("ones", Ints{count}, dtype, None, kGpu);
      for (const char* name : {"index_copy_", "index_add_"}) {
        aten(name, x, 0, index, ones);
        EXPECT_THAT([&] { gpu().synchronize(); }, Fails(OY_OUT_OF_RANGE, "index 3 ")) << name;
      }
      EXPECT_TRUE(holds(to_cpu(x), {0, static_cast<double>(count), 0}));
    }
  }
}

TEST_F(Cuda, MasksMatch) {
  for (const DType dtype : kNamedDTypes) {
    for (const Tensor& x : layouts_of({3, 4, 5}, DType::Bool)) {
      compare("nonzero", aten("to.dtype", x, dtype));
    }
  }
  for (const Ints& sizes : std::vector<Ints>{{}, {0, 3}, {37, 41}}) {
    compare("nonzero", sample(sizes, DType::Bool));
  }
  compare("nonzero", vector_of({0, -0.0, kNan, 0.25}));
  const Tensor x = sample({3, 4, 5});
  for (const Tensor& mask : {sample({3, 4}, DType::Bool), vector_of({0, 0, 0}, DType::Bool)}) {
    compare("index.Tensor", x, Indices{mask});
    compare("index_put", x, Indices{mask}, sample({5}), true);
    compare("index_put", x, Indices{mask}, tensor_of({}, {9}, DType::Int16));
    compare("index_put", x, Indices{mask}, number(2.5));
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, ABadIndexIsReportedOnceAtTheNextWait) {
  const Tensor x = to_gpu(tensor_of({3, 2}, {1, 2, 3, 4, 5, 6}));
  const auto waiting = [&] { gpu().synchronize(); };
  for (const int64_t bad : {int64_t{3}, int64_t{-4}, INT64_MAX, INT64_MIN}) {
    const Tensor index = to_gpu(int64s_of({2, bad}));
    const auto reported = Fails(OY_OUT_OF_RANGE, "index " + std::to_string(bad) + " is out of",
                                "dimension 0, whose size is 3");
    const Tensor rows = aten("embedding", x, index);
    EXPECT_THAT(waiting, reported);
    EXPECT_TRUE(holds(to_cpu(rows), {5, 6, 0, 0}));

    const Tensor pairs = aten("index.Tensor", x, Indices{index, to_gpu(int64s_of({1, 1}))});
    EXPECT_THAT([&] { to_cpu(pairs); }, reported);
    EXPECT_TRUE(holds(to_cpu(pairs), {6, 0}));

    for (const bool accumulates : {false, true}) {
      const Tensor put = aten("index_put", x, Indices{index}, x.as_strided({}, {}, 0), accumulates);
      EXPECT_THAT([&] { aten<Scalar>("item", put.as_strided({}, {}, 0)); }, reported);
      EXPECT_TRUE(holds(to_cpu(put), {1, 2, 3, 4, accumulates ? 6.0 : 1, accumulates ? 7.0 : 1}));
    }
  }
  aten("index_select", x, 1, to_gpu(int64s_of({-1})));
  EXPECT_THAT(waiting, Fails(OY_OUT_OF_RANGE, "index -1 ", "dimension 1, whose size is 2"));
  aten("embedding", to_gpu(sample({0, 2})), to_gpu(int64s_of({0})));
  EXPECT_THAT(waiting, Fails(OY_OUT_OF_RANGE, "index 0 ", "whose size is 0"));
}

TEST_F(Cuda, ABadIndexIsReportedOnItsOwnStream) {
  const Tensor x = to_gpu(sample({2, 2}));
  const Tensor index = to_gpu(int64s_of({2}));
  const Stream side = gpu().new_stream();
  {
    const StreamGuard guard(gpu(), side);
    aten("embedding", x, index);
  }
  EXPECT_TRUE(holds(to_cpu(aten("flip", index, Ints{0})), {2}));
  EXPECT_THAT([&] { gpu().synchronize(); }, Fails(OY_OUT_OF_RANGE, "index 2 "));
}

TEST_F(Cuda, FlipsAndTrianglesMatch) {
  for (const DType dtype : kNamedDTypes) {
    for (const Tensor& x : layouts_of({2, 3, 5}, dtype)) {
      for (const Ints& dims : std::vector<Ints>{{}, {1}, {0, 2}, {0, 1, 2}}) {
        compare("flip", x, dims);
      }
      for (const int64_t diagonal : {int64_t{0}, int64_t{2}, int64_t{-1}, int64_t{1} << 40U}) {
        compare("tril", x, diagonal);
        compare("triu", x, diagonal);
      }
    }
  }
  compare("flip", sample({}), Ints{0});
  compare("flip", sample({0, 2}), Ints{0});
  compare("tril", sample({0, 2}));
  EXPECT_EQ(errors, 0);
}

}  // namespace
}  // namespace opyard::test
