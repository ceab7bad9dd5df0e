#include <latch>
#include <opyard/autograd.hpp>
#include <thread>

#include "tests/program/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

Ints sizes_in(const oy_program_value* value) { return {value->sizes, value->sizes + value->ndim}; }

TEST_F(Programs, MatchEagerPyTorch) {
  for (const char* name : {"layers", "dynamic", "branches", "data_dependent"}) {
    SCOPED_TRACE(name);
    expect_recorded_outputs(load(name), name);
  }
}

TEST_F(Programs, DescribeTheirInputsAndOutputs) {
  const Program program = load("dynamic");
  ASSERT_EQ(program.inputs().size(), 3);
  EXPECT_STREQ(program.inputs()[1]->name, "y");
  EXPECT_EQ(from_c(program.inputs()[1]->dtype), DType::Float32);
  EXPECT_THAT(sizes_in(program.inputs()[1]), ElementsAre(-1, -1));
  ASSERT_EQ(program.outputs().size(), 4);
  EXPECT_STREQ(program.outputs()[2]->path, "[2]");
  EXPECT_EQ(program.outputs()[2]->tag, OY_TAG_INT);
  EXPECT_EQ(program.outputs()[3]->tag, OY_TAG_NONE);
  EXPECT_THAT(sizes_in(load("layers").outputs()[0]), ElementsAre(-1, 3));
  EXPECT_STREQ(load("guarded").inputs()[1]->path, "more['y']");
  EXPECT_EQ(load("cache.core").outputs().size(), 2);  // without what it writes back
}

TEST_F(Programs, CheckDynamicSizes) {
  Instance instance(load("dynamic"));
  const auto run = [&](const Ints& x, const Ints& y, const Ints& z) {
    return [=, &instance] { instance(sample(x), sample(y), sample(z)); };
  };
  EXPECT_THAT(sizes_of(instance(sample({8, 2}), sample({8, 4}), sample({3}))[0]),
              ElementsAre(8, 2));
  EXPECT_THAT(
      run({9, 2}, {9, 4}, {3}),
      Fails(OY_OUT_OF_RANGE, "x.shape[0] is 9, but must be from 1 to 8", "x: float32 [1..8,"));
  EXPECT_THAT(run({0, 2}, {0, 4}, {3}), Fails(OY_OUT_OF_RANGE, "x.shape[0] is 0"));
  EXPECT_THAT(
      run({2, 2}, {3, 4}, {3}),
      Fails(OY_INVALID_ARGUMENT, "y.shape[0] is 3, but must be x.shape[0], where x.shape[0] is 2"));
  EXPECT_THAT(run({2, 2}, {2, 5}, {3}),
              Fails(OY_INVALID_ARGUMENT, "y.shape[1] is 5, but must be 2 * x.shape[1]"));
  EXPECT_THAT(run({2, 2}, {2, 4}, {4}), Fails(OY_INVALID_ARGUMENT, "z.shape[0] is 4"));
  EXPECT_THAT(run({2, 2}, {2, 4}, {3, 1}), Fails(OY_INVALID_ARGUMENT, "\"z\"", "wrong shape"));
}

TEST_F(Programs, SolveForASymbolThatOccursOnlyInDerivedSizes) {
  Unzipped file("layers");
  const std::string key = R"("x": {"dtype": 7, "sizes": [{"as_expr": {"expr_str": ")";
  file.replace(key, key + "2*");
  Instance instance(Program(runtime, file.zip()));
  EXPECT_THAT(sizes_of(instance(sample({16, 4}))[0]), ElementsAre(16, 3));
  EXPECT_THAT([&] { instance(sample({3, 4})); },
              Fails(OY_INVALID_ARGUMENT, "x.shape[0] is 3, but must be 2 * n for a whole n"));
  EXPECT_THAT([&] { instance(sample({18, 4})); },
              Fails(OY_OUT_OF_RANGE, "x.shape[0] is 2 * n, so n is 9, but must be from 1 to 8"));
}

TEST_F(Programs, CheckGuards) {
  Instance instance(load("guarded"));
  EXPECT_TRUE(holds(instance(vector_of({1, 2, 3, 4}), vector_of({2}))[0], {2, 4, 6, 8}));
  // The model would have taken its other path.
  EXPECT_THAT(
      [&] { instance(sample({4}), sample({5})); },
      Fails(OY_INVALID_ARGUMENT, "assumed x.shape[0] > more_y.shape[0]", "more_y.shape[0] is 5"));
  EXPECT_THAT([&] { instance(sample({5}), sample({2})); },
              Fails(OY_INVALID_ARGUMENT, "x.shape[0] % 2 == 0"));
}

TEST_F(Programs, CheckTheGuardsOfAStrictExport) {
  Instance instance(load("strict"));
  EXPECT_TRUE(holds(instance(vector_of({1, 2}), vector_of({3, 4}))[0], {4, 6}));
  EXPECT_THAT([&] { instance(sample({2}), sample({3})); },
              Fails(OY_INVALID_ARGUMENT, "y.shape[0]"));
}

TEST_F(Programs, RefuseWrongInputs) {
  Instance instance(load("layers"));
  const Tensor x = sample({2, 4});
  EXPECT_THAT([&] { instance(sample({2, 5})); }, Fails(OY_INVALID_ARGUMENT, "[2, 5]", "[1..8, 4]"));
  EXPECT_THAT([&] { instance(sample({2, 4}, DType::Float64)); },
              Fails(OY_TYPE_MISMATCH, "float64", "wrong dtype"));
  EXPECT_THAT([&] { instance(1); }, Fails(OY_TYPE_MISMATCH, "\"x\" is an int"));
  EXPECT_THAT([&] { instance(Tensor()); }, Fails(OY_TYPE_MISMATCH, "\"x\" is"));
  EXPECT_THAT([&] { instance(); }, Fails(OY_INVALID_ARGUMENT, "\"x\" is missing"));
  EXPECT_THAT([&] { instance(x, x); }, Fails(OY_INVALID_ARGUMENT, "is given 2 inputs"));
  EXPECT_THAT([&] { instance.run(Tensors{{"X", x}}); }, Fails(OY_NOT_FOUND, "no input \"X\""));
  EXPECT_THAT([&] { instance(meta_twin(x)); }, Fails(OY_INVALID_ARGUMENT, "has no data"));
  EXPECT_THAT([&] { check(oy_instance_run(instance.get(), nullptr, nullptr, 0, nullptr, 0)); },
              Fails(OY_INVALID_ARGUMENT, "has 1 output, but there is room for 0"));
}

TEST_F(Programs, TakeInputsOfAnyStrides) {
  Instance instance(load("dynamic"));
  const Values expected = values_of(instance(sample({3, 2}), sample({3, 4}), sample({3}))[0]);
  for (const Tensor& y : layouts_of({3, 4})) {
    EXPECT_TRUE(holds(instance(sample({3, 2}), y, sample({3}))[0], expected));
  }
}

TEST_F(Programs, TakeNumbersAndCheckBakedInValues) {
  Instance instance(load("arguments"));
  const Tensor x = vector_of({2, 4, 6});
  EXPECT_TRUE(holds(instance(x, 7)[0], {10, 13, 16}));
  EXPECT_TRUE(holds(instance(x, 0, 1.5, "scale", None)[0], {3, 6, 9}));
  EXPECT_TRUE(holds(instance(x, -1)[0], {2, 5, 8}));  // the file's bound of 0 was never assumed
  EXPECT_THAT([&] { instance(x, 7, 2.5); },
              Fails(OY_INVALID_ARGUMENT, "is 2.5", "fixed it at 1.5"));
  EXPECT_THAT([&] { instance(x, 7, 1.5, "shift"); }, Fails(OY_INVALID_ARGUMENT, "at \"scale\""));
  EXPECT_THAT([&] { instance(x, 7, 1.5, "scale", x); }, Fails(OY_INVALID_ARGUMENT, "\"bias\""));
}

TEST_F(Programs, TakeEitherBranch) {
  Instance instance(load("branches"));
  EXPECT_TRUE(holds(instance(vector_of({1, -2, 3}))[1], {3, -3, 7}));
  EXPECT_TRUE(holds(instance(vector_of({1, -9, 3}))[1], {2, 0, 6}));
}

TEST_F(Programs, NameTheNodeWhoseAssertionFails) {
  Instance instance(load("data_dependent"));
  EXPECT_THAT([&] { instance(sample({4}), tensor_of({}, {5}, DType::Int64)); },
              testing::ThrowsMessage<Error>(
                  HasAll("u0 <= 4", "in node \"_assert_scalar", "data_dependent.pt2")));
}

TEST_F(Programs, GiveShapesOnMeta) {
  const std::vector<Tensor> outputs = Instance(load("dynamic", Device::meta()))(
      sample({3, 5}), meta_twin(sample({3, 10})), sample({6}));
  EXPECT_EQ(outputs[0].device(), Device::meta());
  EXPECT_THAT(sizes_of(outputs[0]), ElementsAre(3, 5));
  EXPECT_TRUE(holds(outputs[2], {16}));
  EXPECT_THAT(sizes_of(Instance(load("branches", Device::meta()))(sample({3}))[1]), ElementsAre(3));
}

TEST_F(Programs, KeepTheirBuffersInEachInstance) {
  for (const char* name : {"cache", "cache.core"}) {
    SCOPED_TRACE(name);
    const Program program = load(name);
    Instance first(program);
    const std::vector<Tensor> early = first(vector_of({1, 1, 1}));
    const std::vector<Tensor> late = first(vector_of({2, 0, 1}));
    EXPECT_TRUE(holds(early[0], {11, 22, 33}));  // the buffer itself, as it was then
    EXPECT_TRUE(holds(early[1], {0, 0, 0}));
    EXPECT_TRUE(holds(late[0], {13, 22, 36}));
    EXPECT_TRUE(holds(late[1], {1, 1, 1}));
    EXPECT_TRUE(holds(Instance(program)(vector_of({0, 0, 0}))[0], {10, 20, 30}));
  }
}

TEST_F(Programs, RunFourInstancesAtOnceAsInTurn) {
  for (const char* name : {"cache", "cache.core"}) {
    const Program program = load(name);
    const auto converse = [&](int who) {
      Instance instance(program);
      Values heard;
      for (int turn = 0; turn < 200; ++turn) {
        for (const Tensor& output : instance(vector_of({1.0 * who, 1.0 * turn, 1}))) {
          std::ranges::copy(output.values<float>(), std::back_inserter(heard));
        }
      }
      return heard;
    };
    std::array<Values, 4> at_once;
    std::latch start(4);
    {
      std::vector<std::jthread> threads;
      threads.reserve(4);
      for (int who = 0; who < 4; ++who) {
        threads.emplace_back([&, who] {
          start.arrive_and_wait();
          at_once.at(who) = converse(who);
        });
      }
    }
    for (int who = 0; who < 4; ++who) EXPECT_EQ(at_once.at(who), converse(who)) << name;
    EXPECT_NE(at_once[0], at_once[1]);
  }
}

TEST_F(Programs, RefuseASecondRunOfAnInstanceWithBuffers) {
  Instance instance(load("cache"));
  const ScopedLibrary library = runtime.library();
  library.impl("aten::mul.Tensor", key::CPU,
               [&](const Tensor& x, const Tensor&) { return instance(x)[0]; });
  EXPECT_THAT([&] { instance(sample({3})); }, Fails(OY_CONFLICT, "is already running"));
}

TEST_F(Programs, WriteToTheInputsThatTheModelWritesTo) {
  for (const char* name : {"overwrite", "overwrite.core"}) {
    Instance instance(load(name));
    const Tensor whole = vector_of({1, 2, 3, 4, 5, 6});
    EXPECT_TRUE(holds(instance(whole.as_strided({3}, {1}, 0))[0], {3, 5, 7}));
    instance(whole.as_strided({3}, {2}, 1));
    EXPECT_TRUE(holds(whole, {2, 8, 6, 8, 5, 12})) << name;
  }
}

TEST_F(Programs, MapTheirWeightsIfAskedAndFreeValuesAfterTheirLastUse) {
  std::vector<Tensor> weights;
  bool first_product_is_alive = false;
  bool was_alive_at_the_second = true;
  std::array<float, 16> product{};
  const ScopedLibrary library = runtime.library();
  library.impl("aten::mm", key::CPU, [&](const Tensor& a, const Tensor& b) {
    weights.push_back(b);
    if (weights.size() == 2) {
      was_alive_at_the_second = first_product_is_alive;
      return sample({a.size(0), b.size(1)});
    }
    first_product_is_alive = true;
    const oy_memory memory{sizeof memory, product.data(), sizeof product,
                           [](void* flag) { *static_cast<bool*>(flag) = false; },
                           &first_product_is_alive};
    const Ints sizes = {2, 8};
    const oy_tensor_spec spec = Tensor::describe(sizes, DType::Float32);
    oy_tensor* result = nullptr;
    check(runtime.host()->tensor_wrap(&spec, &memory, &result));
    return Tensor::adopt(result);
  });
  const Program program(runtime, program_file("layers.pt2"), Device::cpu(), OY_PROGRAM_MAP_WEIGHTS);
  Instance{program}(sample({2, 4}));

  EXPECT_FALSE(was_alive_at_the_second);
  ASSERT_EQ(weights.size(), 2);
  EXPECT_TRUE(weights[0].is_read_only());
  EXPECT_TRUE(weights[0].shares_storage(weights[1]));
  EXPECT_EQ(weights[1].storage_offset(), 8);
  std::istringstream maps(read_file("/proc/self/maps"));
  std::string holder;
  for (std::string line; std::getline(maps, line);) {
    const auto address = reinterpret_cast<uintptr_t>(weights[0].data());
    const bool starts_before = std::stoull(line, nullptr, 16) <= address;
    if (starts_before) holder = line;
  }
  EXPECT_THAT(holder, testing::EndsWith("layers.pt2"));
}

TEST_F(Programs, RecordNoGradient) {
  const Tensor x = sample({2, 4});
  require_grad(x);
  Instance layers(load("layers"));
  const Tensor total = runtime.op("aten::sum")(layers(x)[0]);
  EXPECT_THAT([&] { backward(total); }, Fails(OY_GRADIENT_FAILED, "a loaded program", "Detach"));
  const NoGrad off(runtime);
  EXPECT_FALSE(layers(x)[0].requires_grad());
}

TEST_F(Programs, ListAllMissingOperatorsAtOnce) {
  EXPECT_THAT(
      [&] { load("absent"); },
      Fails(OY_NOT_IMPLEMENTED, "absent.pt2: 2 operators cannot run on cpu",
            "absent::first is not defined (1 node)", "absent::second is not defined (2 nodes)"));
  const ScopedLibrary library = runtime.library();
  library.def("absent::first(Tensor x) -> Tensor");
  library.def("absent::second(Tensor x) -> Tensor");
  library.impl("absent::first", key::CPU, [this](const Tensor& x) { return aten("neg", x); });
  library.impl("absent::second", key::CPU, [](const Tensor& x) { return x; },
               {.dtypes = {DType::Int64}});
  EXPECT_THAT([&] { load("absent"); }, Fails(OY_NOT_IMPLEMENTED, "1 operator",
                                             "absent::second has no CPU kernel for float32"));
  library.impl("absent::second", key::CPU,
               [this](const Tensor& x) { return aten("add.Tensor", x, x); });
  EXPECT_TRUE(holds(Instance(load("absent"))(vector_of({1, -1}))[0], {-4, 0}));
  EXPECT_THAT([&] { load("absent", runtime.device("npu")); }, Fails(OY_NOT_FOUND, "\"npu\""));
}

TEST_F(Programs, RoundOperandsOnlyWhereAutocastIsEnabled) {
  // The first element of the sum is 257, which is 256 in bfloat16.
  const Tensor x = tensor_of({2, 2}, {256, -1, -1, 2});
  const Tensor product = Instance(load("autocast"))(x)[0];
  EXPECT_EQ(product.dtype(), DType::BFloat16);
  EXPECT_TRUE(holds(product, {65536, 0, 0, 9}));
  Unzipped file("autocast");
  file.replace(R"("as_bool": true)", R"("as_bool": false)");
  // The product is recorded as bfloat16 twice, inside the region and outside.
  for (int i = 0; i < 2; ++i) file.replace(R"("dtype": 13)", R"("dtype": 7)");
  EXPECT_TRUE(holds(Instance(Program(runtime, file.zip()))(x)[0], {66049, 0, 0, 9}));
}

TEST_F(Programs, RunTheExpertsOfTransformers) {
  const Tensor weight = tensor_of({2, 2, 1}, {1, 2, 10, 20});
  const Tensor ends = vector_of({1, 3}, DType::Int32);
  const Tensor rows = tensor_of({3, 2}, {1, 1, 1, 0, 0, 1});
  EXPECT_TRUE(holds(Instance(load("experts"))(rows, weight, ends)[0], {3, 10, 20}));
}

TEST(Program, OutlivesItsHandleButNotItsRuntime) {
  oy_runtime* runtime = nullptr;
  const oy_runtime_options options{sizeof options, nullptr, "[plugins.aten]\n[plugins.cpu]"};
  check(oy_runtime_new(&options, &runtime));
  const oy_program* program = nullptr;
  check(oy_program_load(runtime, program_file("layers.pt2").c_str(), nullptr, &program));
  oy_instance* instance = nullptr;
  check(oy_instance_new(program, &instance));
  oy_program_free(program);

  const Tensor x = sample({1, 4});
  const oy_value input = oy_value_tensor(x.get());
  oy_value output{};
  const auto run = [&] { check(oy_instance_run(instance, nullptr, &input, 1, &output, 1)); };
  run();
  EXPECT_THAT(sizes_of(Tensor::adopt(output.as_tensor)), ElementsAre(1, 3));
  oy_runtime_free(runtime);
  EXPECT_THAT(run, Fails(OY_INVALID_ARGUMENT, "its runtime has been closed"));
  oy_instance_free(instance);
}

}  // namespace
}  // namespace opyard::test
