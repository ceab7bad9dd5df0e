// The forms of call that are timed with a kernel that computes nothing.
#pragma once

#include <array>
#include <utility>

namespace bench {

enum class Form {
  Plain,    // (Tensor a, Tensor b) -> ()
  Layer,    // the same through a layer
  Device,   // the same on an added device
  Ints,     // (Tensor a, Tensor b, int[] c) -> ()
  Written,  // (Tensor(a!) a, Tensor b) -> ()
  List,     // (Tensor[] a) -> (), with two tensors
  Result,   // (Tensor a, Tensor b) -> Tensor on an added device, which is allocated and freed
};

inline constexpr std::array<std::pair<const char*, Form>, 7> kForms = {{{"call", Form::Plain},
                                                                        {"layer", Form::Layer},
                                                                        {"device", Form::Device},
                                                                        {"ints", Form::Ints},
                                                                        {"written", Form::Written},
                                                                        {"list", Form::List},
                                                                        {"result", Form::Result}}};

}  // namespace bench
