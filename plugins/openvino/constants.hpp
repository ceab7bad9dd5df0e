// A part's constants as OpenVINO's, which share their memory.
#pragma once

#include <opyard/delegate.hpp>
#include <vector>

#include "operators.hpp"

namespace opyard::openvino {

ov::element::Type element_type_of(DType dtype);

struct StoredForm {
  Tensor block;                // contiguous, and no copy if the elements fill one block
  std::vector<int64_t> order;  // of the constant's dimensions in it
};
StoredForm stored_form_of(const Graph& graph, const Tensor& constant);

// A transposed weight stays where it is, under a Transpose that OpenVINO folds into its product.
Port constant_of(const Graph& graph, const Tensor& constant);

}  // namespace opyard::openvino
