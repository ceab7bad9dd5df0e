#include "cpu/reduction/line_walk.hpp"

namespace opyard::cpu {

LineWalk::LineWalk(size_t dim, const Tensor& input, const Tensor& values, const Tensor& indices) {
  const std::array tensors{&input, &values, &indices};
  for (size_t i = 0; i < tensors.size(); ++i) {
    data_[i] = static_cast<std::byte*>(tensors[i]->data());
  }
  for (size_t each = 0; each < input.sizes().size(); ++each) {
    Axis axis{input.sizes()[each], {}};
    for (size_t i = 0; i < tensors.size() && axis.size > 1; ++i) {
      const bool lacks_dim = tensors[i]->dim() < input.dim();
      if (lacks_dim && each == dim) continue;
      const size_t own = lacks_dim && each > dim ? each - 1 : each;
      axis.strides[i] = tensors[i]->strides()[own] * bytes_of(tensors[i]->dtype());
    }
    if (each == dim) {
      along_ = axis;
    } else {
      others_.push_back(axis);
    }
  }
  simplify(others_, 0, 1);
}

}  // namespace opyard::cpu
