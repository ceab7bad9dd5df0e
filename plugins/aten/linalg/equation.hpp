// The equations of einsum, such as "...ij,...jk->...ik".
#pragma once

#include <string_view>
#include <vector>

#include "common/dims.hpp"

namespace opyard::aten {

// A letter, or for a dimension under the ellipsis its place from the end: -1, -2, ...
using Label = int;
using Labels = common::Dims<Label>;

struct Equation {
  std::vector<Labels> operands;  // a label for each dimension
  Labels result;
};

Equation parse_equation(std::string_view text, const std::vector<Tensor>& tensors);

// "subscript 'i'", for errors.
std::string name_of(Label label);

}  // namespace opyard::aten
