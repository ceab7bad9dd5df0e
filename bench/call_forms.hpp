// The forms of call that are timed with a kernel that computes nothing.
#pragma once

#include <array>
#include <utility>

namespace bench {

enum class Form {
  Plain,     // (Tensor a, Tensor b) -> ()
  Layer,     // the same through a layer
  Device,    // the same on an added device
  Ints,      // (Tensor a, Tensor b, int[] c) -> ()
  Written,   // (Tensor(a!) a, Tensor b) -> ()
  List,      // (Tensor[] a) -> (), with two tensors
  Allocate,  // (Tensor a, Tensor b) -> Tensor on an added device, which is allocated and freed
  Result,    // the same, where opyard's kernel also runs the shape rule
};

inline constexpr std::array<std::pair<const char*, Form>, 8> kForms = {
    {{"call", Form::Plain},
     {"layer", Form::Layer},
     {"device", Form::Device},
     {"ints", Form::Ints},
     {"written", Form::Written},
     {"list", Form::List},
     {"allocate", Form::Allocate},
     {"result", Form::Result}}};

constexpr bool is_on_device(Form form) {
  return form == Form::Device || form == Form::Allocate || form == Form::Result;
}

}  // namespace bench
