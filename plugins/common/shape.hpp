// Copies in which an element's place, or a list of counts, says where it comes from.
#pragma once

#include <optional>

#include "common/output.hpp"

namespace opyard::common::rules {

struct Flip {
  const Tensor* self;
  DimSet dims;

  Output<SymInt> output() const;
};

Flip flip(const Tensor& self, IntList dims);

// Keeps the elements of each matrix on and below, or on and above, a diagonal.
struct Triangle {
  const Tensor* self;
  SymInt diagonal;
  bool is_upper;

  Output<SymInt> output() const { return {self->dtype(), Dims<SymInt>(self->sym_sizes()), {}}; }
};

Triangle tril(const Tensor& self, SymInt diagonal);
Triangle triu(const Tensor& self, SymInt diagonal);

enum class Edge { Reflect, Replicate };

struct EdgePad {
  const Tensor* self;
  SymIntList padding;  // before and after, from the last dimension on
  Edge edge;
  Output<SymInt> result;

  const Output<SymInt>& output() const { return result; }
};

EdgePad pad_edges(const Tensor& self, SymIntList padding, Edge edge, int64_t padded_dims);

template <Edge kEdge, int64_t kPaddedDims>
EdgePad edge_pad(const Tensor& self, SymIntList padding) {
  return pad_edges(self, padding, kEdge, kPaddedDims);
}

// Gives a backend all of the operators above.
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
void check_repeats(const Tensor& repeats, std::optional<SymInt> output_size);

}  // namespace opyard::common::rules
