// A program through the C++ API of 1.0: host PLUGIN MODEL. It uses gradients, symbolic sizes, a
// pattern, the plugin's device if it has one, and an exported program.
#include <iostream>
#include <opyard/abstract.hpp>
#include <opyard/autograd.hpp>
#include <opyard/pattern.hpp>
#include <opyard/program.hpp>

using opyard::DType;
using opyard::Tensor;

static void show(const std::string& what, const Tensor& tensor) {
  std::cout << what << ':';
  for (const float element : tensor.values<float>()) std::cout << ' ' << element;
  std::cout << '\n';
}

int main(int, char** argv) try {
  const auto runtime = opyard::Runtime::from_text("[plugins.aten]\n[plugins.cpu]\n[plugins.meta]");
  runtime.load_plugin("kept", argv[1], "cpu_fallback = 'allow'");
  const opyard::Operator scale = runtime.op("kept::scale");
  const Tensor x = runtime.empty({2}, DType::Float32);
  x.mutable_values<float>()[0] = -1;
  x.mutable_values<float>()[1] = 2;

  const Tensor leaf = opyard::require_grad(runtime.op("aten::clone")(x));
  opyard::backward(runtime.op("aten::sum")(scale(leaf, 3.0)));
  show("gradient", runtime.op("aten::contiguous")(opyard::grad_of(leaf)));

  const opyard::FakeMode mode(runtime);
  const Tensor fake = mode.empty({mode.symbol("batch"), 4}, DType::Float32);
  std::cout << "shape: " << opyard::to_string(scale(fake, 3.0).sym_sizes()) << '\n';

  show("pattern", find_in_dialect(opyard::Dialect::Backend, runtime, "kept::relu_of_neg")(x));

  opyard::Instance model{opyard::Program(runtime, argv[2])};
  const Tensor rows = runtime.op("aten::zeros")(opyard::Sizes{5, 4});
  std::cout << "model: " << opyard::to_string(model(rows)[0].sizes()) << '\n';

  const auto move = [&](const Tensor& tensor, const std::string& device) {
    return runtime.op("aten::_to_copy")(tensor, std::nullopt, std::nullopt, runtime.device(device));
  };
  try {
    show("vault", move(scale(move(x, "vault"), 3.0), "cpu"));
  } catch (const opyard::Error&) {
    std::cout << "no vault\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
