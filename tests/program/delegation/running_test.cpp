// Loaded programs that have parts.
#include <future>

#include "cli/conform/delegation/program_builder.hpp"
#include "program/formats/pt2_program.hpp"
#include "program/formats/shared_bytes.hpp"
#include "program/model/stored_bytes.hpp"
#include "program/run/instance.hpp"
#include "tests/program/delegation/fixture.hpp"
#include "tests/program/fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class Parts : public Programs {
 protected:
  static Runtime deploy(const std::string& settings) {
    return Runtime::from_text(with_replayer(settings));
  }

  TempDir scratch;
};

TEST_F(Parts, GiveWhatPyTorchGave) {
  for (const int percent : {100, 70}) {
    const Runtime delegated =
        deploy(fmt::format("cpu_fallback = 'deny'\noptions.percent = {}", percent));
    for (const std::string name : {"layers", "dynamic", "branches", "data_dependent", "fusions",
                                   "rewrites", "strides", "packed", "tokens", "weighted"}) {
      SCOPED_TRACE(name);
      expect_recorded_outputs(Program(delegated, program_file(name + ".pt2")), name);
    }
  }
}

TEST_F(Parts, EachInstanceHasItsOwnStateWhoeverWritesIt) {
  for (const char* settings : {"options.in_place = true", "options.in_place = false",
                               "cpu_fallback = 'allow'\noptions = {in_place = true, fault = "
                               "'decline'}"}) {
    for (const char* file : {"cache.pt2", "cache.core.pt2"}) {
      const Runtime delegated = deploy(settings);
      const Program program(delegated, program_file(file));
      Instance one(program);
      Instance other(program);
      const Tensor first = one(vector_of({1, 2, 3}))[0];
      const std::vector<Tensor> second = one(vector_of({1, 1, 1}));
      EXPECT_TRUE(holds(second[0], {12, 26, 42})) << settings << file;
      EXPECT_TRUE(holds(second[1], {1, 2, 3})) << settings << file;
      EXPECT_TRUE(holds(other(vector_of({1, 1, 1}))[0], {11, 22, 33})) << settings << file;
    }
  }
}

TEST_F(Parts, AFailureThatMayHaveWrittenStateEndsTheRunWhateverThePolicy) {
  const Runtime delegated =
      deploy("cpu_fallback = 'allow'\noptions = {in_place = true, fault = 'run'}");
  Instance instance(Program(delegated, program_file("cache.pt2")));
  EXPECT_THAT([&] { instance(vector_of({1, 1, 1})); }, Fails(OY_KERNEL_FAILED, "too hot"));
}

TEST_F(Parts, ThreadsShareTheVariantsOfOneProgram) {
  const Runtime delegated = deploy("cpu_fallback = 'deny'\n[cache]\nvariants = 2");
  const Program program(delegated, program_file("layers.pt2"));
  Instance reference(load("layers"));
  const auto work = [&](int64_t first) {
    Instance instance(program);
    std::vector<Tensor> outputs(24);
    for (Tensor& output : outputs) output = instance(sample({1 + (first++ % 8), 4}))[0];
    return outputs;
  };
  auto other = std::async(std::launch::async, work, 3);
  for (const std::vector<Tensor>& outputs : {work(0), other.get()}) {
    for (const Tensor& output : outputs) {
      EXPECT_TRUE(holds(output, values_of(reference(sample({output.size(0), 4}))[0]), 1e-5, 1e-5));
    }
  }
}

TEST_F(Parts, OnlyTheLatestSizesStayCompiled) {
  const auto delegated = loader::deploy({.text = with_replayer("[cache]\nvariants = 2")}, nullptr);
  const auto executable = std::make_shared<core::graph::Executable>(
      *delegated, loader::read_pt2(program_file("layers.pt2")), Device::cpu(),
      core::Dialect::Execution);
  core::graph::Instance instance(executable);
  const auto compiles_after = [&](int64_t rows) -> uint64_t {
    const Tensor input = sample({rows, 4});
    const oy_value lent = oy_value_tensor(input.get());
    instance.run({&lent, 1}, {});
    return executable->parts.at(0).counts().compiles;
  };
  EXPECT_THAT((std::array{compiles_after(2), compiles_after(3), compiles_after(2),
                          compiles_after(4), compiles_after(2), compiles_after(3)}),
              ElementsAre(1, 2, 2, 3, 3, 4));
}

TEST_F(Parts, NoConstantHoldsWhatItsMemoryHeldBefore) {
  const auto delegated = loader::deploy({.text = with_replayer("cpu_fallback = 'deny'")}, nullptr);
  cli::conform::ProgramBuilder call(*delegated, Device::cpu(), "test");
  const Tensor x = call.input({500}, DType::Float32);
  const Tensor sum = call("add.Tensor", x, call("empty_like", call.weight(sample({500}))));
  core::graph::Instance instance(std::make_shared<core::graph::Executable>(
      *delegated, call.finish({&sum, 1}), Device::cpu(), core::Dialect::Execution));
  const Tensor input = sample({500});
  for (uint32_t seed = 2; seed < 9; ++seed)
    sample({500}, DType::Float32, seed);  // they leave traces
  const oy_value lent = oy_value_tensor(input.get());
  EXPECT_TRUE(holds(value_as<Tensor>(instance.run({&lent, 1}, {})[0].get()), values_of(input)));
}

TEST_F(Parts, StateIsWrittenInsideThoughAnUnusedWeightSharesItsMemory) {
  const auto delegated =
      loader::deploy({.text = with_replayer("options.in_place = true")}, nullptr);
  core::graph::Program program = loader::read_pt2(program_file("cache.pt2"));
  const auto left_out_of = [&](const core::graph::Program& each) {
    return core::graph::Executable(*delegated, each, Device::cpu(), core::Dialect::Execution)
        .program.left_out.size();
  };
  const size_t without_twins = left_out_of(program);
  for (core::graph::Weight twin : std::vector(program.weights)) {
    const core::graph::ValueInfo info = program.graph.values[twin.value];
    twin.value = program.graph.values.size();
    program.graph.values.push_back(info);
    program.weights.push_back(twin);
  }
  EXPECT_EQ(left_out_of(program), without_twins);
}

TEST_F(Parts, AnOutVariantMayReadStateAndWriteToAnInput) {
  const auto delegated =
      loader::deploy({.text = with_replayer("options.in_place = true")}, nullptr);
  cli::conform::ProgramBuilder call(*delegated, Device::cpu(), "test");
  const Tensor x = call.input({2}, DType::Float32);
  const Tensor state = call("neg_", call.weight(vector_of({1, 2})));
  const Tensor sum = call("add.out", state, x, 1, x);
  core::graph::Instance instance(std::make_shared<core::graph::Executable>(
      *delegated, call.finish({&sum, 1}), Device::cpu(), core::Dialect::Execution));
  const Tensor input = vector_of({10, 20});
  const oy_value lent = oy_value_tensor(input.get());
  instance.run({&lent, 1}, {});
  EXPECT_TRUE(holds(input, {9, 18}));
  instance.run({&lent, 1}, {});
  EXPECT_TRUE(holds(input, {10, 20}));
}

// Tells whether anyone still holds what it has read.
class TracedBytes : public core::graph::StoredBytes {
 public:
  explicit TracedBytes(std::shared_ptr<const StoredBytes> stored) : stored_(std::move(stored)) {}

  Tensor read() const override {
    const auto bytes = std::make_shared<const Tensor>(stored_->read());
    reads.push_back(bytes);
    return loader::tensor_over(
        {{static_cast<const char*>(bytes->data()), static_cast<size_t>(bytes->numel())}, bytes});
  }
  size_t memory_needed() const override { return stored_->memory_needed(); }

  mutable std::vector<std::weak_ptr<const Tensor>> reads;

 private:
  std::shared_ptr<const StoredBytes> stored_;
};

TEST_F(Parts, TheWeightsThatADelegateHasTakenOverAreFreed) {
  const auto held_with = [](const std::string& settings) {
    const auto runtime = loader::deploy({.text = with_replayer(settings)}, nullptr);
    core::graph::Program program = loader::read_pt2(program_file("packed.pt2"));
    std::vector<std::shared_ptr<TracedBytes>> traced;
    for (core::graph::Weight& weight : program.weights) {
      weight.stored = traced.emplace_back(std::make_shared<TracedBytes>(weight.stored));
    }
    const core::graph::Executable executable(*runtime, std::move(program), Device::cpu(),
                                             core::Dialect::Execution);
    return std::ranges::count_if(traced, [](const auto& each) {
      return !std::ranges::all_of(each->reads, &std::weak_ptr<const Tensor>::expired);
    });
  };
  EXPECT_GT(held_with("options.percent = 0"), 0);
  EXPECT_EQ(held_with("options.percent = 100"), 0);
}

TEST_F(Parts, AFallbackNeverRunsOnWeightsThatHaveChangedInTheFile) {
  const auto path = scratch.write("model.pt2", read_file(program_file("packed.pt2")));
  const Runtime delegated = deploy("cpu_fallback = 'allow'\noptions.fault = 'decline'");
  const Program program(delegated, path);
  scratch.write("model.pt2", std::string(std::filesystem::file_size(path), 'x'));
  EXPECT_THAT([&] { expect_recorded_outputs(program, "packed"); }, Fails(OY_IO_ERROR, "model.pt2"));
}

TEST_F(Parts, AFallbackFindsTheWeightsOfAProgramFromMemory) {
  std::string content = read_file(program_file("packed.pt2"));
  const Runtime delegated = deploy("cpu_fallback = 'allow'\noptions.fault = 'decline'");
  const Program program(delegated, std::as_bytes(std::span(content)));
  std::ranges::fill(content, 'x');
  expect_recorded_outputs(program, "packed");
}

TEST_F(Parts, AProgramOutlivesTheUnloadingOfItsDelegate) {
  Runtime delegated = deploy("");
  const Program program(delegated, program_file("layers.pt2"));
  expect_recorded_outputs(program, "layers");
  delegated.unload_plugin("replayer");
  expect_recorded_outputs(program, "layers");
}

}  // namespace
}  // namespace opyard::test
