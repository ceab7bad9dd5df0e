// The same cases on libtorch. It is a program of its own, so that each side has its own OpenMP
// runtime and heap.
#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/add.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/mm.h>
#include <c10/core/CPUAllocator.h>
#include <torch/library.h>

#include <array>

#include "bench/cases.hpp"

namespace bench {
namespace {

using at::Tensor;

void nothing(const Tensor& /*a*/, const Tensor& /*b*/) {}

void nothing_with_ints(const Tensor& /*a*/, const Tensor& /*b*/, at::IntArrayRef /*c*/) {}
void nothing_written(Tensor& /*a*/, const Tensor& /*b*/) {}
void nothing_listed(at::TensorList /*a*/) {}

// The least that a vendor's at::empty() does, with the CPU's allocator for that of a device.
Tensor empty_on_device(at::IntArrayRef sizes, at::ScalarType dtype) {
  constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);
  return at::detail::empty_generic(sizes, c10::GetCPUAllocator(), kKeys, dtype, std::nullopt);
}

Tensor only_allocate(const Tensor& a, const Tensor& /*b*/) {
  return empty_on_device(a.sizes(), a.scalar_type());
}

template <class Kernel = decltype(nothing)>
auto typed(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Kernel>();
}

// The quickest layer that c10 has: typed, for one operator, at a key that every tensor carries.
void pass_on(c10::DispatchKeySet keys, const Tensor& a, const Tensor& b) {
  static const auto op = typed("bench::layered");
  op.redispatch(keys & c10::after_autograd_keyset, a, b);
}

Tensor random_tensor(at::IntArrayRef sizes) {
  Tensor tensor = at::empty(sizes, at::kFloat);
  fill_normal({tensor.data_ptr<float>(), static_cast<size_t>(tensor.numel())});
  return tensor;
}

template <class Call>
void time_calls(benchmark::State& state, const Call& call) {
  for ([[maybe_unused]] const auto iteration : state) call();
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(bench, library) {
  library.def((std::string("layered") + kEmptySchema).c_str());
  library.impl("layered", c10::DispatchKey::CPU, TORCH_FN(nothing));
  library.impl("layered", c10::DispatchKey::Autograd, TORCH_FN(pass_on));

  const auto add = [&](const std::string& name, const char* schema, c10::DispatchKey key,
                       auto kernel) {
    library.def((name + schema).c_str());
    library.impl(name.c_str(), key, kernel);
    library.impl(name.c_str(), c10::DispatchKey::Autograd, torch::CppFunction::makeFallthrough());
  };
  constexpr c10::DispatchKey kCpu = c10::DispatchKey::CPU;
  constexpr c10::DispatchKey kDevice = c10::DispatchKey::PrivateUse1;
  add("device", kEmptySchema, kDevice, TORCH_FN(nothing));
  add("ints", "(Tensor a, Tensor b, int[] c) -> ()", kCpu, TORCH_FN(nothing_with_ints));
  add("written", "(Tensor(a!) a, Tensor b) -> ()", kCpu, TORCH_FN(nothing_written));
  add("list", "(Tensor[] a) -> ()", kCpu, TORCH_FN(nothing_listed));
  add("result", "(Tensor a, Tensor b) -> Tensor", kDevice, TORCH_FN(only_allocate));
}

void call_empty(benchmark::State& state, Form form) {
  const auto make = [form] {
    return is_on_device(form) ? empty_on_device({4}, at::kFloat) : random_tensor({4});
  };
  std::array both = {make(), make()};
  Tensor& a = both[0];
  const Tensor& b = both[1];
  switch (form) {
    case Form::Plain:
      return time_calls(state, [&, op = typed("bench::empty")] { op.call(a, b); });
    case Form::Layer:
      return time_calls(state, [&, op = typed("bench::layered")] { op.call(a, b); });
    case Form::Device:
      return time_calls(state, [&, op = typed("bench::device")] { op.call(a, b); });
    case Form::Ints:
      return time_calls(state, [&, op = typed<decltype(nothing_with_ints)>("bench::ints")] {
        op.call(a, b, {2, 2});
      });
    case Form::Written:
      return time_calls(
          state, [&, op = typed<decltype(nothing_written)>("bench::written")] { op.call(a, b); });
    case Form::List:
      return time_calls(
          state, [&, op = typed<decltype(nothing_listed)>("bench::list")] { op.call(both); });
    case Form::Allocate:
    case Form::Result:
      return time_calls(
          state, [&, op = typed<decltype(only_allocate)>("bench::result")] { op.call(a, b); });
  }
}

void add_four_floats(benchmark::State& state) {
  at::set_num_threads(1);
  const Tensor a = random_tensor({4});
  const Tensor b = random_tensor({4});
  repeat(state, [&] { return at::add(a, b); });
}

void register_operators(benchmark::State& state) {
  const std::vector<std::string> names = operator_names(state.range(0));
  torch::Library library(torch::Library::DEF, "many", std::nullopt, __FILE__, __LINE__);
  time_once(state, [&] {
    for (const std::string& name : names) {
      library.def((name + kEmptySchema).c_str());
      library.impl(name.c_str(), c10::DispatchKey::CPU, TORCH_FN(nothing));
    }
  });
}

void run_kernel(benchmark::State& state, KernelCase kernel) {
  at::set_num_threads(kernel.threads);
  const Tensor a = random_tensor({kernel.size, kernel.size});
  const Tensor b = random_tensor({kernel.size, kernel.size});
  switch (kernel.op) {
    case Op::Add:
      return repeat(state, [&] { return at::add(a, b); });
    case Op::Gelu:
      return repeat(state, [&] { return at::gelu(a); });
    case Op::Softmax:
      return repeat(state, [&] { return at::_softmax(a, -1, false); });
    case Op::Mm:
      return repeat(state, [&] { return at::mm(a, b); });
  }
}

}  // namespace bench
