// What passes between the runtime and a library's kernels.
#include <sys/wait.h>
#include <unistd.h>

#include <optional>
#include <opyard/autograd.hpp>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "tests/plugins/torch_stable/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

// A tensor that says when it is gone.
Tensor watched(bool& is_released) {
  static float element = 1;
  const oy_tensor_spec spec = Tensor::describe({}, DType::Float32);
  const oy_memory memory = {sizeof memory, &element, sizeof element,
                            [](void* flag) { *static_cast<bool*>(flag) = true; }, &is_released};
  oy_tensor* tensor = nullptr;
  check(oy_host_table()->tensor_wrap(&spec, &memory, &tensor));
  return Tensor::adopt(tensor);
}

TEST_F(TorchStable, EncodesArgumentsAsPyTorchDoes) {
  const std::vector<std::optional<int64_t>> items = {4, None, 0};
  const auto describe = [&](DType dtype, Device device) {
    return own<std::string>("describe", int64_t{-5}, 0.25, true, "a b", dtype, device,
                            MemoryFormat::ChannelsLast, items);
  };
  EXPECT_EQ(describe(DType::BFloat16, Device::cpu()), "8 1 -5 0.25 1 a b 15 0:-1 2 [4,none,0,]");
  EXPECT_THAT(describe(DType::Bool, {OY_DEVICE_CUDA, 3}), HasAll(" 11 1:3 "));
  EXPECT_THAT([&] { describe(from_c({OY_DTYPE_INT, 4, 2}), Device::cpu()); },
              Fails(OY_TYPE_MISMATCH, "has no dtype int4x2"));
}

TEST_F(TorchStable, EveryTypeGoesInAndComesBackAndNoTensorIsKept) {
  using Maybe = std::optional<Tensor>;
  bool is_released = false;
  {
    const Tensor x = watched(is_released);
    const Generator generator(runtime.host(), 7);
    const auto plain =
        std::tuple(int64_t{-1}, int64_t{1} << 40, -0.5, true, std::string("a\0b", 3),
                   DType::Float16, Layout::Strided, MemoryFormat::Preserve, Device::meta());
    const auto lists =
        std::tuple(Ints{}, std::optional(Ints{2, 3}), std::vector<Ints>{{1}, {}}, Values{0.5},
                   std::vector{true, false}, std::vector<std::string>{"", "c"});
    const auto given =
        std::tuple_cat(std::tuple(x, Maybe(), std::vector{x, x}, std::vector{Maybe(x), Maybe()}),
                       plain, std::tuple(std::optional(generator)), lists);
    const auto [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t] = std::apply(
        [&](const auto&... each) {
          return own<std::remove_const_t<decltype(given)>>("echo", each...);
        },
        given);
    EXPECT_THAT((std::vector{a.get(), c.at(1).get(), d.at(0)->get()}), testing::Each(x.get()));
    EXPECT_FALSE(b || d.at(1));
    EXPECT_TRUE(std::tie(e, f, g, h, i, j, k, l, m) == plain);
    EXPECT_EQ(n->get(), generator.get());
    EXPECT_EQ(std::tie(o, p, q, r, s, t), lists);
    EXPECT_FALSE(is_released);
  }
  EXPECT_TRUE(is_released);
}

TEST_F(TorchStable, RefusesAScalarByNameAndReleasesTheOtherArguments) {
  bool is_released = false;
  EXPECT_THAT([&] { own("takes_scalar", watched(is_released), 2.0); },
              Fails(OY_NOT_IMPLEMENTED, "own::takes_scalar", "the type Scalar"));
  EXPECT_TRUE(is_released);
  EXPECT_TRUE(holds(own("takes_scalar", vector_of({3}), None), {3}));
}

TEST_F(TorchStable, WritesInPlaceThroughAViewsStrides) {
  const Tensor base = vector_of({1, 2, 3, 4, 5});
  const Tensor view = base.as_strided({2}, {2}, 1);
  EXPECT_EQ(own("scale_", view, 10.0).get(), view.get());
  EXPECT_TRUE(holds(base, {1, 20, 3, 40, 5}));
  EXPECT_EQ(base.version(), 1);
  EXPECT_STREQ(runtime.op("own::scale_").schema().tags[0], "pointwise");
}

TEST_F(TorchStable, AnOutArgumentIsResizedByTheOperatorThatTheKernelCalls) {
  const Tensor out = vector_of({});
  EXPECT_EQ(own("multiply.out", vector_of({2, 3}), vector_of({4}), out).get(), out.get());
  EXPECT_TRUE(holds(out, {8, 12}));
}

TEST_F(TorchStable, AResultKeepsTheStridesThatTheKernelChose) {
  const Tensor result = own("spread", vector_of({1, 2}), vector_of({3}, DType::Float64));
  EXPECT_EQ(layout_of(result), "float32 [2] [3]");
  EXPECT_TRUE(holds(result, {1, 2}));
}

TEST_F(TorchStable, AnUndefinedResultIsEmptyOrNone) {
  const auto [plain, optional] = own<std::tuple<Tensor, std::optional<Tensor>>>("undefined");
  EXPECT_THAT(sizes_of(plain), ElementsAre(0));
  EXPECT_FALSE(optional);
}

TEST_F(TorchStable, ALibrarysMemoryOutlivesThePluginAndGoesWithItsLastView) {
  Tensor view = own("blob").as_strided({1}, {1}, 3);
  EXPECT_TRUE(holds(own("blob"), {2, 4}));
  runtime = stable_runtime({stable_fixture()});
  EXPECT_EQ(own<int64_t>("count_blobs"), 1);
  EXPECT_TRUE(holds(view, {4}));
  view = {};
  EXPECT_EQ(own<int64_t>("count_blobs"), 0);
}

TEST_F(TorchStable, AnExceptionBecomesAnErrorWithItsSource) {
  bool is_released = false;
  EXPECT_THAT([&] { own<void>("throw_up", watched(is_released), true); },
              Fails(OY_KERNEL_FAILED, "x is unlucky", "libstable_library.so(impls.cpp):20"));
  EXPECT_TRUE(is_released);
  EXPECT_THAT([&] { own<void>("throw_up", vector_of({1}), false); },
              Fails(OY_KERNEL_FAILED, "not a std::exception"));
}

TEST_F(TorchStable, AFailedCallBackKeepsItsCodeAndItsReason) {
  EXPECT_THAT([&] { own("multiply", vector_of({1, 2}), vector_of({1, 2, 3})); },
              Fails(OY_INVALID_ARGUMENT, "aten::mul.Tensor", "[3]", "own::multiply"));
  EXPECT_THAT([&] { own<int64_t>("call", "aten::rleu"); }, Fails(OY_NOT_FOUND, "aten::relu"));
  EXPECT_THAT([&] { own<void>("register_late"); },
              Fails(OY_NOT_IMPLEMENTED, "only in its static constructors"));
}

TEST_F(TorchStable, ALibraryFindsFunctionsWithDlsymAndWarnsInTheLog) {
  testing::internal::CaptureStderr();
  EXPECT_THAT(own<std::string>("reason"), HasAll("aten::rleu", "aten::relu"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasAll("torch_stable: mind the gap (in reason, library.cpp:7)"));
}

TEST_F(TorchStable, EachRuntimeGetsItsOwnCallsBack) {
  const Runtime other = stable_runtime({stable_fixture()});
  const auto number = [](const Runtime& target, int64_t value) {
    ScopedLibrary library = target.library();
    library.def("host::number() -> int");
    library.impl("host::number", key::CompositeExplicitAutograd, [value] { return value; });
    return library;
  };
  const ScopedLibrary first = number(runtime, 1);
  const ScopedLibrary second = number(other, 2);
  const auto expect_always = [](const Runtime& target, int64_t value) {
    for (int i = 0; i < 500; ++i) {
      ASSERT_EQ(target.op("own::call").call<int64_t>("host::number"), value);
    }
  };
  const std::jthread beside([&] { expect_always(other, 2); });
  expect_always(runtime, 1);
}

TEST_F(TorchStable, AThreadOfTheLibrarysOwnCanCallOperators) {
  EXPECT_TRUE(holds(own("multiply_on_a_thread", vector_of({2, 3}), vector_of({4})), {8, 12}));
}

TEST_F(TorchStable, SplitsAParallelLoopByItsGrainAndPassesItsExceptionOn) {
  const auto numbered = [&](int64_t grain, const Values& values = Values(7)) {
    const Tensor x = vector_of(values);
    own<void>("number_threads", x, grain);
    return values_of(x);
  };
  EXPECT_THAT(numbered(1), ElementsAre(0, 0, 0, 1, 1, 1, 2));
  EXPECT_THAT(numbered(4), ElementsAre(0, 0, 0, 0, 1, 1, 1));
  EXPECT_THAT(numbered(7, Values(7, 9)), testing::Each(0));
  EXPECT_THAT(numbered(0, Values(4, 9)), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT([&] { numbered(1, {0, 0, -1}); }, Fails(OY_KERNEL_FAILED, "element 2 is negative"));

  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(numbered(1) == Values{0, 0, 0, 1, 1, 1, 2} ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << "a forked child needs threads of its own";
}

TEST_F(TorchStable, ACompositeServesMetaUnlessItReadsElements) {
  const Tensor x = meta_twin(vector_of({1, 2}));
  EXPECT_EQ(own("multiply", x, x).device(), Device::meta());
  EXPECT_THAT([&] { own("total", x); },
              Fails(OY_DATA_DEPENDENT, "give the operator a Meta kernel"));
}

TEST_F(TorchStable, AGradientThroughAKernelIsRefusedAndNotWrong) {
  const Tensor x = vector_of({1, 2});
  check(runtime.host()->autograd->set_requires_grad(x.get(), 1));
  for (const Tensor& result : {own("total", x), own("multiply_on_a_thread", x, x)}) {
    const Tensor sum = runtime.op("aten::sum")(result);
    EXPECT_THAT([&] { backward(sum, {.runtime = runtime.get()}); },
                Fails(OY_GRADIENT_FAILED, "own::"));
  }
}

}  // namespace
}  // namespace opyard::test
