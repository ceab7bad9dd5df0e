// The gradients of matrix products.
#include "aten/formulas.hpp"

namespace opyard::aten {
namespace {

// a x b, laid out by columns if the argument is. The weight of `linear` arrives transposed, and
// so gets a gradient that needs no copy to become contiguous.
Tensor product(const Step& step, const Tensor& a, const Tensor& b) {
  const Shape& shape = step.shape();
  const Ops& ops = step.ops;
  const bool by_columns =
      known_equal(shape.strides[0], 1) && known_equal(shape.strides[1], shape.sizes[0]);
  return by_columns ? ops.t(ops.mm(ops.t(b), ops.t(a))) : ops.mm(a, b);
}

Tensor of_left(const Step& step) {
  return product(step, step.grad, step.ops.t(step.input("mat2")));
}

Tensor of_right(const Step& step) {
  return product(step, step.ops.t(step.input("self")), step.grad);
}

Tensor of_addend(const Step& step) { return scaled(step, step.grad, "beta"); }
Tensor of_mat1(const Step& step) { return scaled(step, of_left(step), "alpha"); }
Tensor of_mat2(const Step& step) {
  return scaled(step, product(step, step.ops.t(step.input("mat1")), step.grad), "alpha");
}

Tensor of_left_batch(const Step& step) {
  return step.ops.bmm(step.grad, step.ops.transpose(step.input("mat2"), 1, 2));
}

Tensor of_right_batch(const Step& step) {
  return step.ops.bmm(step.ops.transpose(step.input("self"), 1, 2), step.grad);
}

}  // namespace

void add_linalg_gradients(const Formulas& formulas) {
  formulas.add("mm", {{"self", {"mat2", kShape}, of_left}, {"mat2", {"self", kShape}, of_right}});
  formulas.add("addmm",
               {{"self", {}, of_addend},
                {"mat1", {"mat2", kShape}, of_mat1},
                {"mat2", {"mat1", kShape}, of_mat2}},
               kBroadcasts);
  formulas.add("bmm", {{"self", {"mat2"}, of_left_batch}, {"mat2", {"self"}, of_right_batch}});
}

}  // namespace opyard::aten
