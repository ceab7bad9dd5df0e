// What the kernels of a fused operator get to see when a program runs. make_files.py has the model.
#include <opyard/pattern.hpp>
#include <opyard/program.hpp>

#include "tests/programs/files.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

class Fusing : public Operators {
 protected:
  Fusing() : Operators(bundled_runtime("threads = 1")) {}

  Program load(const std::string& name = "rewrites") const {
    return {runtime, program_file(name + ".pt2")};
  }

  static void expect_right_outputs(const Program& program) {
    Tensors outputs;
    for (const Tensor& output :
         Instance(program).run(tensors_in(program_file("rewrites.inputs.safetensors")))) {
      outputs.emplace("output" + std::to_string(outputs.size()), output);
    }
    expect_same(outputs, tensors_in(program_file("rewrites.expected.safetensors")));
  }

  // Its kernel notes each `alpha`.
  oy_registration bind_add_relu(const PatternOptions& options = {}) {
    const oy_registration bound =
        bind_pattern_to_op(library, "acme::add_relu(Tensor a, Tensor b, Scalar alpha) -> Tensor",
                           "aten::relu(aten::add.Tensor(a, b, alpha=alpha))", options);
    library.impl("acme::add_relu", key::CPU,
                 [this](const Tensor& a, const Tensor& b, const Scalar& alpha) {
                   alphas.push_back(alpha.to<double>());
                   return aten("relu", aten("add.Tensor", a, b, alpha));
                 });
    return bound;
  }

  const ScopedLibrary library = runtime.library();
  Values alphas;
};

// Of the four sums, one is returned too, and one has a write before its relu.
TEST_F(Fusing, BindsNumbersAndSparesWhatIsUsedElsewhereOrAcrossAWrite) {
  bind_add_relu();
  expect_right_outputs(load());
  EXPECT_THAT(alphas, ElementsAre(3, 1));
}

TEST_F(Fusing, IsSkippedOnRequest) {
  bind_add_relu();
  expect_right_outputs(
      {runtime, program_file("rewrites.pt2"), Device::cpu(), OY_PROGRAM_NO_OPTIMIZE});
  EXPECT_THAT(alphas, testing::IsEmpty());
}

TEST_F(Fusing, TakesAValueThatIsUsedElsewhereIfTheOperatorReturnsIt) {
  int calls = 0;
  bind_pattern_to_op(library, "acme::both(Tensor a, Tensor b) -> (Tensor, Tensor)",
                     "sum = aten::add.Tensor(a, b); return sum, aten::relu(sum)");
  library.impl("acme::both", key::CPU, [&](const Tensor& a, const Tensor& b) {
    ++calls;
    const Tensor sum = aten("add.Tensor", a, b);
    return std::tuple(sum, aten("relu", sum));
  });
  expect_right_outputs(load());
  EXPECT_EQ(calls, 2);
}

TEST_F(Fusing, MatchesAConstantArgumentOnlyWithWhatComesOfWeights) {
  bind_add_relu({.constants = {"b"}});
  expect_right_outputs(load());
  EXPECT_THAT(alphas, ElementsAre(1));
}

TEST_F(Fusing, RunsTheConstantPartOfAReplacementOnce) {
  int packings = 0;
  library.def("acme::pack(Tensor x) -> Tensor");
  library.impl("acme::pack", key::CPU, [&](const Tensor& x) {
    ++packings;
    return aten("neg", x);
  });
  bind_add_relu({.replacement = "aten::relu(aten::sub.Tensor(a, acme::pack(b), alpha=alpha))",
                 .constants = {"b"}});
  const Program program = load();
  EXPECT_EQ(packings, 1);
  expect_right_outputs(program);
  expect_right_outputs(program);
  EXPECT_EQ(packings, 1);
}

TEST_F(Fusing, KeepsTheOriginalNodesWherePackingDeclines) {
  library.def("acme::pack(Tensor x) -> Tensor");
  library.impl("acme::pack", key::CPU, [](const Tensor&) -> OrDecline<Tensor> { return decline; });
  bind_add_relu({.replacement = "aten::add.Tensor(a, acme::pack(b))", .constants = {"b"}});
  expect_right_outputs(load());
}

TEST_F(Fusing, GivesOutputsTheStridesOfTheExport) {
  bind_pattern_to_op(library, "acme::f(Tensor a, Tensor b) -> Tensor",
                     "aten::relu(aten::add.Tensor(a, b, alpha=3))");
  library.impl("acme::f", key::CPU, [&](const Tensor& a, const Tensor& b) {
    alphas.push_back(3);
    return aten("t", aten("contiguous", aten("t", aten("relu", aten("add.Tensor", a, b, 3)))));
  });
  const Program program = load();
  expect_right_outputs(program);
  EXPECT_THAT(alphas, ElementsAre(3));
  EXPECT_THAT(strides_of(Instance(program)(sample({2, 32}), sample({2, 32}))[0]),
              ElementsAre(32, 1));
}

TEST_F(Fusing, MatchesEitherSpellingOfANumberAndEitherOrderOfAProduct) {
  int calls = 0;
  bind_pattern_to_op(library, "acme::f(Tensor x) -> Tensor", "aten::add.Scalar(x, 1)");
  bind_pattern_to_op(library, "acme::g(Tensor x) -> Tensor", "aten::mul.Tensor(2, x)");
  library.impl("acme::f", key::CPU,
               [&](const Tensor& x) { return ++calls, aten("add.Scalar", x, 1); });
  library.impl("acme::g", key::CPU,
               [&](const Tensor& x) { return ++calls, aten("mul.Scalar", x, 2); });
  // Both stand in a subgraph.
  EXPECT_TRUE(holds(Instance(load("branches"))(vector_of({1, -2, 3}))[1], {3, -3, 7}));
  EXPECT_EQ(calls, 2);
}

TEST_F(Fusing, FallsBackToTheOriginalNodesOnceTheOperatorIsGone) {
  const oy_registration bound = bind_add_relu();
  const Program program = load();
  library.release(bound);
  expect_right_outputs(program);
  EXPECT_THAT(alphas, testing::IsEmpty());
}

TEST_F(Fusing, ReportsAKernelsErrorWithItsNode) {
  bind_pattern_to_op(library, "acme::f(Tensor x) -> Tensor", "aten::relu(x)");
  library.impl("acme::f", key::CPU,
               [](const Tensor&) -> Tensor { throw Error(OY_INTERNAL, "overheated"); });
  EXPECT_THAT([&] { expect_right_outputs(load()); },
              Fails(OY_INTERNAL, "overheated", "node \"relu\"", "rewrites.pt2"));
}

TEST_F(Fusing, TheArenaIsReusedAndPlannedAgainWhileOutputsStayTheCallers) {
  std::vector<const void*> places;
  library.impl("aten::relu", key::CPU, [&](const Tensor& x) {
    places.push_back(x.data());
    return aten("clamp_min", x, 0);
  });
  Instance instance(load());
  const auto run = [&](int64_t rows, uint32_t seed) {
    places.clear();
    return instance(sample({rows, 32}, DType::Float32, seed), sample({rows, 32}));
  };
  for (const int64_t rows : {2, 8, 3}) {
    run(rows, 1);
    const std::vector<Tensor> kept = run(rows, 2);
    const Values before = values_of(kept[1]);
    // The first two sums die at once, and so share a place with what comes later.
    const std::vector<const void*> planned(places.begin(), places.begin() + 2);
    const std::vector<Tensor> later = run(rows, 3);
    EXPECT_THAT(std::span(places).first(2), testing::ElementsAreArray(planned));
    EXPECT_EQ(values_of(kept[1]), before);
    EXPECT_NE(values_of(later[1]), before);
  }
}

}  // namespace
}  // namespace opyard::test
