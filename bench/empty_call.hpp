// The calls that are timed and counted: through the C ABI, from boxing to the test of the outcome.
#pragma once

#include <array>
#include <opyard/runtime.hpp>
#include <string>

#include "bench/call_forms.hpp"

namespace bench {

inline opyard::Runtime load_empty_plugin(Form form) {
  const std::string manifest = "[plugins.empty]\npath = '''" OPYARD_EMPTY_PLUGIN "'''\n";
  return opyard::Runtime::from_text(manifest + (form == Form::Layer ? "options.layer = true" : ""));
}

// Gives `repeat` a function that makes one call.
template <class Repeat>
void with_empty_call(const opyard::Runtime& runtime, Form form, const Repeat& repeat) {
  const oy_host* host = runtime.host();
  const opyard::Device device = runtime.device(is_on_device(form) ? "chip" : "cpu");
  const opyard::Tensor a = runtime.empty({4}, opyard::DType::Float32, device);
  const opyard::Tensor b = runtime.empty({4}, opyard::DType::Float32, device);
  const auto both = [&] { return std::array{oy_value_tensor(a.get()), oy_value_tensor(b.get())}; };
  const auto call = [host](const oy_operator* op, const auto& arguments) {
    opyard::check(host->call(op, arguments.data(), arguments.size(), nullptr, 0));
  };
  const auto find = [&](const char* name) { return runtime.op(name).get(); };

  switch (form) {
    case Form::Plain:
    case Form::Layer:
    case Form::Device:
      return repeat([=, op = find("bench::empty")] { call(op, both()); });
    case Form::Written:
      return repeat([=, op = find("bench::written")] { call(op, both()); });
    case Form::Ints:
      return repeat([&, call, op = find("bench::ints")] {
        const std::array<int64_t, 2> ints = {2, 2};
        call(op, std::array{oy_value_tensor(a.get()), oy_value_tensor(b.get()),
                            oy_value_ints(ints.data(), ints.size())});
      });
    case Form::List:
      return repeat([=, op = find("bench::list")] {
        const std::array items = both();
        call(op, std::array{oy_value_list(items.data(), items.size())});
      });
    case Form::Allocate:
      return repeat([&, op = runtime.op("bench::allocate")] { op(a, b); });
    case Form::Result:
      return repeat([&, op = runtime.op("bench::result")] { op(a, b); });
  }
}

}  // namespace bench
