// Copies that join, repeat or reorder elements, made from views and cat.
#include "aten/movement/movement.hpp"

namespace opyard::aten::movement {
namespace {

using common::times;

// A contiguous copy of `view`, with other sizes.
Tensor copied_as(const Operators& ops, const Tensor& view, SymIntList sizes) {
  return ops.unsafe_view(ops.clone(view, MemoryFormat::Contiguous), sizes);
}

Tensor concat(const Operators& ops, const Tensors& tensors, int64_t dim) {
  return ops.cat(tensors, dim);
}

Tensor stack(const Operators& ops, const Tensors& tensors, int64_t dim) {
  if (tensors.empty()) fail(OY_INVALID_ARGUMENT, "'tensors' is empty, but needs at least one");
  SymDims sizes(tensors[0].sym_sizes());
  const size_t at = wrap_dim(dim, tensors[0], 1);
  for (size_t i = 1; i < tensors.size(); ++i) {
    if (common::same(tensors[i].sym_sizes(), sizes)) continue;
    fail(OY_INVALID_ARGUMENT, "tensor {} has shape {}, but must have the {} of tensor 0", i,
         tensors[i].sym_sizes(), sizes);
  }
  if (at < sizes.size()) {
    sizes.insert(at, std::ssize(tensors));
    return ops.unsafe_view(ops.cat(tensors, at), sizes);
  }
  Tensors columns;
  for (const Tensor& tensor : tensors) columns.push_back(ops.unsqueeze(tensor, at));
  return ops.cat(columns, at);
}

Tensor repeat(const Operators& ops, const Tensor& self, SymIntList repeats) {
  if (std::ssize(repeats) < self.dim()) {
    fail(OY_INVALID_ARGUMENT, "'repeats' is {}, but needs a count for each dimension of {}",
         repeats, self.sym_sizes());
  }
  const size_t added = repeats.size() - self.sym_sizes().size();
  SymDims once;
  SymDims often;
  SymDims sizes;
  for (size_t dim = 0; dim < repeats.size(); ++dim) {
    if (repeats[dim] < 0) {
      fail(OY_INVALID_ARGUMENT, "'repeats' is {}, but no count can be negative", repeats);
    }
    const SymInt size = dim < added ? 1 : self.sym_sizes()[dim - added];
    if (!known_equal(repeats[dim], 1)) {
      once.push_back(1);
      often.push_back(repeats[dim]);
    }
    if (!known_equal(size, 1)) {
      once.push_back(size);
      often.push_back(size);
    }
    sizes.push_back(times(size, repeats[dim]));
  }
  return copied_as(ops, ops.expand(ops.reshape(self, once), often), sizes);
}

Tensor tile(const Operators& ops, const Tensor& self, SymIntList dims) {
  SymDims repeats(std::max<int64_t>(self.dim() - std::ssize(dims), 0), 1);
  repeats.append(dims);
  return ops.repeat(self, repeats);
}

Tensor repeat_each(const Operators& ops, const Tensor& self, SymInt repeats, optional<int64_t> dim,
                   optional<SymInt> output_size) {
  if (repeats < 0) fail(OY_INVALID_ARGUMENT, "'repeats' is {}, but cannot be negative", repeats);
  const Tensor input = dim ? self : flattened(ops, self);
  const size_t at = indexed_dim(dim.value_or(0), input);
  SymDims often(input.sym_sizes());
  SymDims sizes = often;
  often.insert(at + 1, repeats);
  sizes[at] = times(sizes[at], repeats);
  if (output_size && *output_size != sizes[at]) {
    fail(OY_INVALID_ARGUMENT, "'output_size' is {}, but the repeats add up to {}", *output_size,
         sizes[at]);
  }
  return copied_as(ops, ops.expand(ops.unsqueeze(input, at + 1), often), sizes);
}

Tensor repeat_by_counts(const Operators& ops, const Tensor& self, const Tensor& repeats,
                        optional<int64_t> dim, optional<SymInt> output_size) {
  const Tensor input = dim ? self : flattened(ops, self);
  const size_t at = indexed_dim(dim.value_or(0), input);
  const SymDims each{input.sym_sizes()[at]};
  if (!common::broadcasts_to(repeats.sym_sizes(), each)) {
    fail(OY_INVALID_ARGUMENT,
         "'repeats' has shape {}, but must hold one count, or one for each of the {} elements",
         repeats.sym_sizes(), each[0]);
  }
  return ops.index_select(input, at, ops.repeat_indices(ops.expand(repeats, each), output_size));
}

Tensor roll_along(const Operators& ops, const Tensor& self, SymInt shift, int64_t dim) {
  const SymInt size = self.sym_sizes()[indexed_dim(dim, self)];
  // Where the cut lies is of no account without data, and the pieces' sizes would not add up.
  if (size.is_symbolic() || shift.is_symbolic()) return ops.clone(self, nearest_format(self));
  const SymInt cut = size - shift % size;
  return ops.cat(Tensors{ops.slice(self, dim, cut), ops.slice(self, dim, 0, cut)}, dim);
}

Tensor roll(const Operators& ops, const Tensor& self, SymIntList shifts, IntList dims) {
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) {
    fail(OY_INVALID_ARGUMENT,
         "'shifts' is {} and 'dims' {}: give a shift for each dimension, or one shift and none",
         shifts, dims);
  }
  if (known_equal(self.sym_numel(), 0)) return ops.clone(self);
  if (dims.empty()) {
    return ops.unsafe_view(roll_along(ops, flattened(ops, self), shifts[0], 0), self.sym_sizes());
  }
  Tensor rolled = self;
  for (size_t i = 0; i < dims.size(); ++i) rolled = roll_along(ops, rolled, shifts[i], dims[i]);
  return rolled;
}

void check_pixels(const Tensor& self, int64_t factor) {
  if (self.dim() < 3) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but must end in channels, height and width",
         self.sym_sizes());
  }
  if (factor <= 0) fail(OY_INVALID_ARGUMENT, "the factor is {}, but must be positive", factor);
}

// Views each image as `parts`, puts those in `order`, and joins them into `image`.
Tensor shuffled(const Operators& ops, const Tensor& self, const SymDims& parts,
                const std::array<int64_t, 5>& order, const SymDims& image) {
  const int64_t batch_dims = self.dim() - 3;
  SymDims split(self.sym_sizes().first(batch_dims));
  SymDims sizes = split;
  split.append(parts.span());
  sizes.append(image.span());
  common::Dims<int64_t> dims;
  for (int64_t dim = 0; dim < batch_dims; ++dim) dims.push_back(dim);
  for (const int64_t dim : order) dims.push_back(batch_dims + dim);
  const Tensor out = copied_as(ops, ops.permute(ops.reshape(self, split), dims), sizes);
  return in_format(ops, out, nearest_format(self));
}

Tensor pixel_shuffle(const Operators& ops, const Tensor& self, int64_t factor) {
  check_pixels(self, factor);
  const SymInt area = times(factor, factor);
  if (self.sym_size(-3) % area != 0) {
    fail(OY_INVALID_ARGUMENT, "the shape {} has {} channels, which is no multiple of {} squared",
         self.sym_sizes(), self.sym_size(-3), factor);
  }
  const SymInt channels = self.sym_size(-3) / area;
  const SymInt height = self.sym_size(-2);
  const SymInt width = self.sym_size(-1);
  return shuffled(ops, self, {channels, factor, factor, height, width}, {0, 3, 1, 4, 2},
                  {channels, height * factor, width * factor});
}

Tensor pixel_unshuffle(const Operators& ops, const Tensor& self, int64_t factor) {
  check_pixels(self, factor);
  if (self.sym_size(-2) % factor != 0 || self.sym_size(-1) % factor != 0) {
    fail(OY_INVALID_ARGUMENT, "the height and width of the shape {} must be multiples of {}",
         self.sym_sizes(), factor);
  }
  const SymInt channels = self.sym_size(-3);
  const SymInt height = self.sym_size(-2) / factor;
  const SymInt width = self.sym_size(-1) / factor;
  return shuffled(ops, self, {channels, height, factor, width, factor}, {0, 2, 4, 1, 3},
                  {channels * factor * factor, height, width});
}

}  // namespace

void register_rearrangements(const Registrars& registrars) {
  registrars.differentiable("stack", stack);
  registrars.differentiable("repeat", repeat);
  registrars.differentiable("roll", roll);
  registrars.differentiable("pixel_shuffle", pixel_shuffle);
  registrars.differentiable("pixel_unshuffle", pixel_unshuffle);
  const auto& kernels = registrars.implicit_autograd;
  kernels.kernel("concat", concat);
  kernels.kernel("concatenate", concat);
  kernels.kernel("tile", tile);
  kernels.kernel("repeat_interleave.self_int", repeat_each);
  kernels.kernel("repeat_interleave.self_Tensor", repeat_by_counts);
}

}  // namespace opyard::aten::movement
