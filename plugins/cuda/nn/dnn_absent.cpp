// Takes the place of dnn.cpp where the toolkit has no headers of cuDNN.
#include "cuda/nn/dnn.hpp"

namespace opyard::cuda {

class Dnn::OnDevice {};

Dnn::Dnn(bool is_wanted, bool allow_tf32) : is_wanted_(is_wanted), allow_tf32_(allow_tf32) {}
Dnn::~Dnn() = default;

// NOLINTBEGIN(readability-convert-member-functions-to-static)
bool Dnn::is_available() const { return false; }
bool Dnn::convolve(const Queue& /*queue*/, const DenseConvolution& /*job*/,
                   const Trial& /*trial*/) const {
  return false;
}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace opyard::cuda
