#include <opyard/runtime.hpp>

#include "bench/cases.hpp"
#include "bench/empty_call.hpp"

namespace bench {
namespace {

using opyard::Runtime;
using opyard::Tensor;

Runtime with_threads(int threads) {
  return Runtime::from_text("[plugins.aten]\n[plugins.meta]\n[plugins.cpu]\noptions.threads = " +
                            std::to_string(threads));
}

Tensor random_tensor(const Runtime& runtime, opyard::Sizes sizes) {
  Tensor tensor = runtime.empty(sizes, opyard::DType::Float32);
  fill_normal(tensor.mutable_values<float>());
  return tensor;
}

void nothing(const Tensor& /*a*/, const Tensor& /*b*/) {}

}  // namespace

void call_empty(benchmark::State& state, Form form) {
  static const Runtime plain = load_empty_plugin(Form::Plain);  // threads share it
  static const Runtime layered = load_empty_plugin(Form::Layer);
  with_empty_call(form == Form::Layer ? layered : plain, form, [&](auto call) {
    for ([[maybe_unused]] const auto iteration : state) call();
  });
}

void add_four_floats(benchmark::State& state) {
  const Runtime runtime = with_threads(1);
  const opyard::Operator add = runtime.op("aten::add.Tensor");
  const Tensor a = random_tensor(runtime, {4});
  const Tensor b = random_tensor(runtime, {4});
  repeat(state, [&] { return add(a, b); });
}

void register_operators(benchmark::State& state) {
  const std::vector<std::string> names = operator_names(state.range(0));
  const Runtime runtime = with_threads(1);
  const opyard::ScopedLibrary library = runtime.library(opyard::LibraryKind::Def, "many");
  time_once(state, [&] {
    for (const std::string& name : names) {
      library.def(name + kEmptySchema);
      library.impl<nothing>(name, opyard::key::CPU);
    }
  });
}

void run_kernel(benchmark::State& state, KernelCase kernel) {
  const Runtime runtime = with_threads(kernel.threads);
  const Tensor a = random_tensor(runtime, {kernel.size, kernel.size});
  const Tensor b = random_tensor(runtime, {kernel.size, kernel.size});
  switch (kernel.op) {
    case Op::Add:
      return repeat(state, [&, add = runtime.op("aten::add.Tensor")] { return add(a, b); });
    case Op::Gelu:
      return repeat(state, [&, gelu = runtime.op("aten::gelu")] { return gelu(a); });
    case Op::Softmax:
      return repeat(state, [&, op = runtime.op("aten::_softmax")] { return op(a, -1, false); });
    case Op::Mm:
      return repeat(state, [&, mm = runtime.op("aten::mm")] { return mm(a, b); });
  }
}

}  // namespace bench
