// Prints one figure of the cuda plugin's work in bfloat16, as the tests' stand-in counts it.
//
//   bench_cuda_counts add | layer_norm | attention | prefill | PROGRAM.pt2
#include <iostream>
#include <opyard/program.hpp>
#include <stdexcept>
#include <string>

#include "tests/plugins/cuda/stand_in/machine.hpp"

namespace {

using namespace opyard;
using stand_in::machine;
using Ints = std::vector<int64_t>;

constexpr Device kGpu = {OY_DEVICE_CUDA, 0};
constexpr std::nullopt_t kNone = std::nullopt;

// BERT-base, on 8 sequences of 512 tokens.
constexpr int64_t kTokens = 512;
constexpr int64_t kRows = 8 * kTokens;
constexpr int64_t kHeads = 12;
constexpr int64_t kHeadSize = 64;
constexpr int64_t kWidth = kHeads * kHeadSize;

class Counter {
 public:
  double add() const {
    const Tensor a = noise({kRows, kWidth});
    const Tensor b = noise({kRows, kWidth});
    return instructions_of("aten::add.Tensor", a, b) / (kRows * kWidth);
  }

  double layer_norm() const {
    return instructions_of("aten::layer_norm", noise({kRows, kWidth}), Ints{kWidth},
                           noise({kWidth}), noise({kWidth})) /
           (kRows * kWidth);
  }

  double attention() const {
    const Ints sizes = {1, kHeads, kTokens, kHeadSize};
    return instructions_of("aten::scaled_dot_product_attention", noise(sizes), noise(sizes),
                           noise(sizes)) /
           (kHeads * kTokens * kTokens);
  }

  // The mebibytes that a causal attention needs beside its arguments and its result.
  double prefill() const {
    machine().skips_work = true;
    machine().memory_bytes = size_t{1} << 38U;  // so that a miss still gives a figure
    const auto heads = [&](int64_t count) {
      return runtime_.empty({1, count, 16384, 128}, DType::BFloat16, kGpu);
    };
    const std::array arguments = {heads(32), heads(8), heads(8)};
    const Tensor result = runtime_.op("aten::scaled_dot_product_attention")
                              .call(arguments[0], arguments[1], arguments[2], kNone, 0.0,
                                    /*is_causal=*/true, kNone, /*enable_gqa=*/true);
    const oy_memory_stats stats = DeviceRef(runtime_, kGpu).memory_stats();
    return static_cast<double>(stats.peak_used_bytes - stats.used_bytes) / (1 << 20U);
  }

  // The kernels, library calls and copies of a run, other than the first.
  double launches(const std::string& path) const {
    machine().skips_work = true;
    const Program program(runtime_, path, kGpu);
    std::map<std::string, Tensor> inputs;
    for (const oy_program_value* input : program.inputs()) {
      inputs[input->name] = runtime_.empty(Sizes(input->sizes, static_cast<size_t>(input->ndim)),
                                           from_c(input->dtype), kGpu);
    }
    Instance instance(program);
    instance.run(inputs);
    machine().launches = machine().copies = 0;
    instance.run(inputs);
    return static_cast<double>(machine().launches + machine().copies);
  }

 private:
  Tensor noise(const Ints& sizes) const {
    return runtime_.op("aten::to.device")
        .call(runtime_.op("aten::randn").call(sizes), kGpu, DType::BFloat16);
  }

  // All but those of the tensor cores.
  template <class... Args>
  double instructions_of(const char* name, const Args&... args) const {
    const DeviceRef gpu(runtime_, kGpu);
    gpu.synchronize();
    machine().instructions = machine().product_instructions = 0;
    const Tensor result = runtime_.op(name).call(args...);
    gpu.synchronize();
    return static_cast<double>(machine().instructions - machine().product_instructions);
  }

  Runtime runtime_ = Runtime::from_text(
      "[plugins.aten]\n[plugins.meta]\n[plugins.cpu]\n"
      "[plugins.cuda]\ncpu_fallback = 'deny'\npath = '''" OPYARD_CUDA_PLUGIN "'''\n");
};

double figure(const std::string& name) {
  machine().multiprocessors = 132;  // an H100's, which decide how much each thread does
  const Counter counter;
  if (name == "add") return counter.add();
  if (name == "layer_norm") return counter.layer_norm();
  if (name == "attention") return counter.attention();
  return name == "prefill" ? counter.prefill() : counter.launches(name);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("give the name of a figure, or a program.");
  std::cout << figure(argv[1]) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
