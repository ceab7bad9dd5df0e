// The gradients of views and rearrangements: each part goes back to where its element came from.
#include "aten/formulas.hpp"

namespace opyard::aten {
namespace {

Tensor reshaped(const Step& step) { return step.ops.reshape(step.grad, step.shape().sizes); }

Tensor of_unsqueeze(const Step& step) {
  return step.ops.squeeze(step.grad, step.input<int64_t>("dim"));
}

Tensor of_permute(const Step& step) {
  const auto dims = step.input<IntList>("dims");
  std::vector<int64_t> inverse(dims.size());
  for (size_t to = 0; to < dims.size(); ++to) {
    inverse[from_front(dims[to], dims.size())] = static_cast<int64_t>(to);
  }
  return step.ops.permute(step.grad, inverse);
}

Tensor of_transpose(const Step& step) {
  return step.ops.transpose(step.grad, step.input<int64_t>("dim0"), step.input<int64_t>("dim1"));
}

Tensor of_t(const Step& step) { return step.ops.t(step.grad); }

// The bounds pass as they came: a plain one may be lower than a SymInt can hold.
Tensor of_slice(const Step& step) {
  const std::vector<SymInt>& sizes = step.shape().sizes;
  const auto dim = step.input<int64_t>("dim");
  const auto bound = [&](std::string_view name, SymInt otherwise) {
    const oy_value& given = step.saved(name);
    return given.tag == OY_TAG_NONE ? oy_value_sym_int(otherwise.get()) : given;
  };
  return step.ops.slice_backward(step.grad, sizes, dim, bound("start", 0),
                                 bound("end", sizes[from_front(dim, sizes.size())]),
                                 step.saved("step"));
}

Tensor of_select(const Step& step) {
  return step.ops.select_backward(step.grad, step.shape().sizes, step.input<int64_t>("dim"),
                                  step.input<SymInt>("index"));
}

Tensor of_diagonal(const Step& step) {
  Tensor zeros = zeros_of(step, step.shape());
  step.ops.copy(
      step.ops.diagonal(zeros, step.saved("offset"), step.saved("dim1"), step.saved("dim2")),
      step.grad);
  return zeros;
}

// Windows may overlap, but the elements at one place in all of them do not.
Tensor of_unfold(const Step& step) {
  const Ops& ops = step.ops;
  if (step.shape().sizes.empty()) return ops.sum(step.grad, nullopt);
  const size_t dim = from_front(step.input<int64_t>("dimension"), step.shape().sizes.size());
  const auto size = step.input<int64_t>("size");
  Tensor sums = zeros_of(step, step.shape());
  for (int64_t place = 0; place < size; ++place) {
    const SymInt end = step.shape().sizes[dim] - size + place + 1;
    const Tensor part = ops.slice(sums, dim, place, end, step.saved("step"));
    ops.copy(part, ops.add(part, ops.select(step.grad, -1, place)));
  }
  return sums;
}

Tensors of_cat(const Step& step) {
  const auto dim = step.input<int64_t>("dim");
  Tensors pieces;
  SymInt start = 0;
  for (const Shape& shape : step.shapes()) {
    // A tensor of shape [0] joins others of any shape.
    if (shape.sizes.size() == 1 && known_equal(shape.sizes[0], 0)) {
      pieces.push_back(zeros_of(step, shape));
      continue;
    }
    const SymInt end = start + shape.sizes[from_front(dim, shape.sizes.size())];
    pieces.push_back(step.ops.slice(step.grad, dim, start, end));
    start = end;
  }
  return pieces;
}

Tensor of_flip(const Step& step) { return step.ops.flip(step.grad, step.saved("dims")); }
Tensor of_tril(const Step& step) { return step.ops.tril(step.grad, step.saved("diagonal")); }
Tensor of_triu(const Step& step) { return step.ops.triu(step.grad, step.saved("diagonal")); }

Tensor of_constant_pad(const Step& step) {
  auto pad = step.input<std::vector<SymInt>>("pad");
  for (SymInt& amount : pad) amount = 0 - amount;
  return step.ops.constant_pad(step.grad, pad);
}

}  // namespace

void add_shape_gradients(const Formulas& formulas) {
  for (const char* name : {"view", "_unsafe_view", "squeeze", "squeeze.dim", "squeeze.dims"}) {
    formulas.add(name, {{"self", {kShape}, reshaped}}, kAliases);
  }
  formulas.add("alias", {{"self", {}, unchanged}}, kAliases);
  formulas.add("expand", {{"self", {}, unchanged}}, kAliases | kBroadcasts);
  formulas.add("unsqueeze", {{"self", {}, of_unsqueeze}}, kAliases);
  formulas.add("permute", {{"self", {}, of_permute}}, kAliases);
  formulas.add("transpose.int", {{"self", {}, of_transpose}}, kAliases);
  formulas.add("t", {{"self", {}, of_t}}, kAliases);
  formulas.add("slice.Tensor", {{"self", {kShape}, of_slice}}, kAliases);
  formulas.add("select.int", {{"self", {kShape}, of_select}}, kAliases);
  formulas.add("diagonal", {{"self", {kShape}, of_diagonal}}, kAliases);
  formulas.add("unfold", {{"self", {kShape}, of_unfold}}, kAliases);

  formulas.add("cat", {{"tensors", {kShape}, nullptr, of_cat}});
  formulas.add("flip", {{"self", {}, of_flip}});
  formulas.add("tril", {{"self", {}, of_tril}});
  formulas.add("triu", {{"self", {}, of_triu}});
  formulas.add("constant_pad_nd", {{"self", {}, of_constant_pad}});
}

}  // namespace opyard::aten
