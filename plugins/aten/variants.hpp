// In-place and out= variants. One kernel serves them all, on every device: it calls the functional
// operator, and sees to it that the results end up in the written arguments.
#pragma once

#include <memory>
#include <string>

#include "aten/ops.hpp"

namespace opyard::aten {

struct Variant {
  std::shared_ptr<const Ops> ops;
  Operator functional;
  bool is_in_place;  // or else its last arguments are written, one for each result
  bool casts;        // they may have other dtypes than the results
  bool is_factory;   // `out` stands for a dtype, layout, device and pin_memory
};

void implement_variant(const Library& library, const std::string& name, const char* key,
                       const Variant& variant, Source source);

}  // namespace opyard::aten
