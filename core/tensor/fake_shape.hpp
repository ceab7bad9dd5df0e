// Checks the description of a tensor that may be symbolic, as geometry.hpp does for a plain one.
#pragma once

#include <opyard/abstract.h>

#include <opyard/cxx/sym_int.hpp>

namespace opyard::core {

struct FakeShape {
  const oy_sym_shape* symbolic;  // kept by its mode; null if all of its numbers are plain
  SymInt reach;  // in bytes, as in Geometry; for a symbolic shape, only where it is not empty
  bool contiguous;
};

// The mode of the spec's symbols, or null if it has none. Throws if they have several.
oy_fake_mode* mode_of_symbols(const oy_tensor_spec& spec);

FakeShape shape_of(const oy_tensor_spec& spec);

// Borrows the sizes and strides of any tensor. Only its shape and dtype are filled in.
oy_tensor_spec shape_spec(const oy_tensor* tensor);

}  // namespace opyard::core
