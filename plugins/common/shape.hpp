// Copies in which an element's place, or a list of counts, says where it comes from.
#pragma once

#include <optional>

#include "common/dtypes.hpp"
#include "common/formats.hpp"
#include "common/indexing/indexing.hpp"
#include "common/output.hpp"
#include "common/strides.hpp"

namespace opyard::common::rules {

struct Flip {
  const Tensor* self;
  DimSet dims;

  Output<SymInt> output() const {
    return {self->dtype(), Dims<SymInt>(self->sym_sizes()), preserved_strides<SymTensor>(*self)};
  }
};

inline Flip flip(const Tensor& self, IntList dims) { return {&self, wrap_dims(dims, self)}; }

// Keeps the elements of each matrix on and below, or on and above, a diagonal.
struct Triangle {
  const Tensor* self;
  SymInt diagonal;
  bool is_upper;

  Output<SymInt> output() const { return {self->dtype(), Dims<SymInt>(self->sym_sizes()), {}}; }
};

inline Triangle triangle(const Tensor& self, SymInt diagonal, bool is_upper) {
  if (self.dim() < 2) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but must have at least 2 dimensions",
         self.sym_sizes());
  }
  return {&self, diagonal, is_upper};
}

inline Triangle tril(const Tensor& self, SymInt diagonal) {
  return triangle(self, diagonal, false);
}

inline Triangle triu(const Tensor& self, SymInt diagonal) { return triangle(self, diagonal, true); }

enum class Edge { Reflect, Replicate };

struct EdgePad {
  const Tensor* self;
  SymIntList padding;  // before and after, from the last dimension on
  Edge edge;
  Output<SymInt> result;

  const Output<SymInt>& output() const { return result; }
};

inline EdgePad pad_edges(const Tensor& self, SymIntList padding, Edge edge, int64_t padded_dims) {
  const auto refuse = [&](const std::string& reason) {
    fail(OY_INVALID_ARGUMENT, "cannot pad the shape {} by {}: {}", self.sym_sizes(), padding,
         reason);
  };
  if (std::ssize(padding) != 2 * padded_dims)
    refuse("it takes " + show(2 * padded_dims) + " amounts");
  if (self.dim() != padded_dims + 1 && self.dim() != padded_dims + 2) {
    refuse("it must have " + show(padded_dims + 1) + " or " + show(padded_dims + 2) +
           " dimensions");
  }
  if (has_no_elements(self.sym_sizes().last(padded_dims + 1))) refuse("only a batch can be empty");
  check_kind(self.dtype(), kNumbers);
  Dims<SymInt> sizes(self.sym_sizes());
  for (size_t i = 0; i < padding.size(); i += 2) {
    SymInt& size = sizes[sizes.size() - 1 - i / 2];
    if (edge == Edge::Reflect && (padding[i] >= size || padding[i + 1] >= size)) {
      refuse("a reflection must be shorter than the size of " + show(size));
    }
    size = size + padding[i] + padding[i + 1];
    if (known_less(size, 1)) refuse("nothing would be left");
  }
  const MemoryFormat format = padded_dims > 1 ? nearest_format(self) : MemoryFormat::Contiguous;
  return {&self, padding, edge, {self.dtype(), sizes, format_strides(sizes.span(), format)}};
}

template <Edge kEdge, int64_t kPaddedDims>
EdgePad edge_pad(const Tensor& self, SymIntList padding) {
  return pad_edges(self, padding, kEdge, kPaddedDims);
}

template <class Registrar>
void plan_rearrangements(const Registrar& kernels) {
  using enum Edge;
  kernels.planned("flip", flip);
  kernels.planned("tril", tril);
  kernels.planned("triu", triu);
  kernels.planned("reflection_pad1d", edge_pad<Reflect, 1>);
  kernels.planned("reflection_pad2d", edge_pad<Reflect, 2>);
  kernels.planned("reflection_pad3d", edge_pad<Reflect, 3>);
  kernels.planned("replication_pad1d", edge_pad<Replicate, 1>);
  kernels.planned("replication_pad2d", edge_pad<Replicate, 2>);
  kernels.planned("replication_pad3d", edge_pad<Replicate, 3>);
}

// For repeat_interleave.Tensor, whose length is the sum of the counts.
inline void check_repeats(const Tensor& repeats, std::optional<SymInt> output_size) {
  if (repeats.dim() != 1) {
    fail(OY_INVALID_ARGUMENT, "'repeats' has shape {}, but must be a vector", repeats.sym_sizes());
  }
  check_index_dtype("repeats", repeats);
  if (output_size && *output_size < 0) {
    fail(OY_INVALID_ARGUMENT, "'output_size' is {}, but cannot be negative", *output_size);
  }
}

}  // namespace opyard::common::rules
