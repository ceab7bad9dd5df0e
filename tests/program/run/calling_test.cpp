// How inputs reach a program: their names, their ranges, and the numbers that it computes of them.
#include <atomic>

#include "tests/program/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

class Calling : public Programs {
 protected:
  // It has x and more['y'], and gives x.view(-1, 2) * more['y'].sum().
  Instance with_guards(const std::string& guards) const {
    Unzipped file("guarded");
    file.replace(R"("guards_code": [)", R"("guards_code": [)" + guards + ',');
    return Instance(Program(runtime, file.zip()));
  }
};

// keywords.pt2 is forward(K, k) = K - k, exported with k before K.
TEST_F(Calling, KeywordsGoOnlyByTheirOwnNames) {
  const Program program = load("keywords");
  EXPECT_STREQ(program.inputs()[1]->name, "K");
  EXPECT_EQ(program.inputs()[1]->flags, OY_PARAMETER_KEYWORD_ONLY);
  EXPECT_THAT(program.get()->call_structure, HasAll(R"("forward_arg_names": ["k", "K"])"));
  Instance instance(program);
  const Tensor ten = vector_of({10});
  const Tensor one = vector_of({1});
  EXPECT_TRUE(holds(instance.run({{"K", ten}, {"k", one}})[0], {9}));
  EXPECT_THAT([&] { instance(ten, one); }, Fails(OY_INVALID_ARGUMENT, "exported by keyword"));
  const std::array listed = {oy_value_tensor(one.get()), oy_value_tensor(ten.get())};
  EXPECT_TRUE(holds(instance.run(listed, {.flags = OY_RUN_IN_LISTED_ORDER})[0], {9}));
}

TEST_F(Calling, ANameInTheGraphNeverTakesAnotherArgumentsPlace) {
  Unzipped file("strict");
  file.replace(R"("forward_arg_names": ["x", "y"])", R"("forward_arg_names": ["X", "x"])");
  const Program program(runtime, file.zip());
  EXPECT_THAT(
      [&] { Instance(program).run({{"X", sample({2})}, {"x", sample({2}, DType::Float64)}}); },
      Fails(OY_TYPE_MISMATCH, "\"x\" is float64"));
  EXPECT_TRUE(holds(Instance(program).run({{"X", vector_of({1})}, {"y", vector_of({2})}})[0], {3}));
}

TEST_F(Calling, ALengthUnderTheExportsDefaultBoundIsTaken) {
  Instance instance(load("numbers"));
  EXPECT_TRUE(holds(instance(vector_of({5}))[0], {15}));
  EXPECT_THAT(sizes_of(instance(sample({0}))[0]), ElementsAre(0));
  EXPECT_THAT([&] { instance(sample({17})); }, Fails(OY_OUT_OF_RANGE, "from 0 to 16"));
}

TEST_F(Calling, NestedBranchesUseAnOuterSize) {
  Instance instance(load("numbers"));
  EXPECT_TRUE(holds(instance(vector_of({1, 2, 3}))[1], {3, 6, 9}));
  EXPECT_TRUE(holds(instance(vector_of({-1, 2}))[1], {1, 4}));
  EXPECT_TRUE(holds(instance(vector_of({-1, -2}))[1], {-3, -4}));
}

TEST_F(Calling, IntsGoBeyond64Bits) {
  Instance instance(load("numbers"));
  const std::vector<Tensor> outputs = instance(vector_of({1, 2, 3}));
  EXPECT_TRUE(holds(outputs[2], {1.5, 3, 4.5}));
  EXPECT_TRUE(holds(outputs[3], {-1, -2, -3}));
  EXPECT_TRUE(holds(outputs[4], {3}));
  EXPECT_EQ(load("numbers").outputs()[5]->tag, OY_TAG_INT);
}

TEST_F(Calling, GuardsReadTheStridesAndOffsetThatAreGiven) {
  Instance instance =
      with_guards(R"("L['x'].stride()[0] > 1", "L['x'].storage_offset() % 2 == 1")");
  const Tensor whole = vector_of({1, 2, 3, 4, 5, 6, 7, 8});
  const Tensor y = vector_of({1});
  EXPECT_TRUE(holds(instance(whole.as_strided({4}, {2}, 1), y)[0], {2, 4, 6, 8}));
  EXPECT_THAT([&] { instance(whole, y); }, Fails(OY_INVALID_ARGUMENT, "x.stride(0) is 1"));
  EXPECT_THAT([&] { instance(whole.as_strided({4}, {2}, 0), y); },
              Fails(OY_INVALID_ARGUMENT, "x.storage_offset() is 0"));
}

TEST_F(Calling, GuardsOnTheBaseOfAnExampleCountOnlyWhereTheyAreAboutTheInput) {
  Instance instance = with_guards(R"("L['x']._base.size()[1] > 99", "L['x'].stride()[0] != 1",
      "L['x']._base.size()[0] == L['x'].size()[0]", "L['x']._base.size()[0] < 6")");
  EXPECT_TRUE(holds(instance(vector_of({1, 2, 3, 4}), vector_of({1}))[0], {1, 2, 3, 4}));
  EXPECT_THAT([&] { instance(sample({6}), sample({1})); },
              Fails(OY_INVALID_ARGUMENT, "assumed x.shape[0] < 6"));
}

TEST_F(Calling, ASizeOfTheBaseMayStandForAStride) {
  Unzipped file("guarded");
  file.replace(R"("guards_code": [)", R"("guards_code": ["L['x']._base.size()[1] > 1", )");
  file.replace(R"("strides": [{"as_int": 1}])",
               R"("strides": [{"as_expr": {"expr_str": "s999", "hint": {"as_int": 2}}}])");
  Instance instance(Program(runtime, file.zip()));
  const Tensor whole = vector_of({1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_TRUE(holds(instance(whole.as_strided({4}, {2}, 0), vector_of({1}))[0], {1, 3, 5, 7}));
  EXPECT_THAT([&] { instance(whole, sample({1})); },
              Fails(OY_INVALID_ARGUMENT, "assumed x.stride(0) > 1"));
}

TEST_F(Calling, AModelThatWasBuiltOnMetaRunsOnlyThere) {
  EXPECT_THAT(sizes_of(Instance(load("weightless", Device::meta()))(sample({1, 3}))[0]),
              ElementsAre(1, 2));
  EXPECT_THAT([&] { load("weightless"); }, Fails(OY_IO_ERROR, "no data for", "built on meta"));
}

TEST_F(Calling, ARunIsCancelledBetweenAnyTwoNodesOfABranch) {
  std::atomic<bool> stop = false;
  int sums = 0;
  const ScopedLibrary library = runtime.library();
  Instance instance(
      Program(runtime, program_file("branches.pt2"), Device::cpu(), OY_PROGRAM_NO_OPTIMIZE));
  instance.stop_on(&stop);
  // The second branch subtracts, and then takes a relu.
  library.impl("aten::sub.Tensor", key::CPU, [&](const Tensor& x, const Tensor&, const Scalar&) {
    stop = ++sums == 1;
    return x;
  });
  const Tensor x = vector_of({1, -9, 3});
  EXPECT_THAT([&] { instance(x); }, Fails(OY_CANCELLED, "cancelled", "(cond)"));
  stop = false;
  EXPECT_TRUE(holds(instance(x)[1], {2, 0, 6}));
}

TEST_F(Calling, ARunThatIsCancelledBeforehandDoesNotStart) {
  const std::atomic<bool> stop = true;
  Instance instance(load("numbers"));
  instance.stop_on(&stop);
  EXPECT_THAT([&] { instance(); }, Fails(OY_CANCELLED, "cancelled"));
}

TEST_F(Calling, ALoadIsCancelledWhereverItAsks) {
  int left = 0;
  const oy_program_options options{
      .struct_size = sizeof options,
      .should_stop = [](void* count) { return static_cast<int>(--*static_cast<int*>(count) == 0); },
      .stop_context = &left};
  const auto load_until = [&](int question) {
    left = question;
    const oy_program* program = nullptr;
    check(oy_program_load(runtime.get(), program_file("rewrites.pt2").c_str(), &options, &program));
    oy_program_free(program);
  };
  load_until(0);
  const int questions = -left;
  EXPECT_GT(questions, 10);
  for (int question = 1; question <= questions; ++question) {
    EXPECT_THAT([&] { load_until(question); }, Fails(OY_CANCELLED, "cancelled")) << question;
  }
}

}  // namespace
}  // namespace opyard::test
