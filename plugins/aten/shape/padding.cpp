// Padding with a constant or with the far side, and the choice of a mode.
#include <algorithm>
#include <array>

#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

void check_pairs(const Tensor& self, SymIntList pad) {
  if (pad.size() % 2 != 0 || std::ssize(pad) > 2 * self.dim()) {
    fail(OY_INVALID_ARGUMENT,
         "'pad' is {}, but must hold a pair for each of the last few dimensions of the shape {}",
         pad, self.sym_sizes());
  }
}

int64_t dim_of_pair(size_t first) { return -1 - static_cast<int64_t>(first / 2); }

// Without what the negative amounts take away.
Tensor cropped(const Ops& ops, const Tensor& self, SymIntList pad) {
  Tensor rest = self;
  for (size_t i = 0; i < pad.size(); i += 2) {
    const SymInt front = sym_max(0 - pad[i], 0);
    const SymInt cut = front + sym_max(0 - pad[i + 1], 0);
    if (known_equal(cut, 0)) continue;
    const SymInt size = self.sym_size(dim_of_pair(i));
    if (cut > size) {
      fail(OY_INVALID_ARGUMENT, "'pad' is {}, which takes {} elements from a size of {} in {}", pad,
           cut, size, self.sym_sizes());
    }
    rest = ops.slice(rest, dim_of_pair(i), front, front + size - cut);
  }
  return rest;
}

Tensor constant_pad(const Ops& ops, const Tensor& self, SymIntList pad, const Scalar& value) {
  check_pairs(self, pad);
  const Tensor kept = cropped(ops, self, pad);
  if (std::ranges::all_of(pad, [](SymInt amount) { return known_at_most(amount, 0); })) {
    return ops.clone(kept);
  }
  SymDims sizes(self.sym_sizes());
  for (size_t i = 0; i < pad.size(); ++i) {
    SymInt& size = sizes[sizes.size() - 1 - i / 2];
    size = size + pad[i];
  }
  Tensor out = ops.fill(
      ops.empty(sizes, self.dtype(), nullopt, self.device(), nullopt, nearest_format(self)), value);
  if (!has_data(out) || kept.numel() == 0) return out;
  int64_t offset = out.storage_offset();
  for (size_t i = 0; i < pad.size(); i += 2) {
    offset += std::max<int64_t>(pad[i].value(), 0) * out.stride(dim_of_pair(i));
  }
  ops.copy(out.as_strided(kept.sizes(), out.strides(), offset), kept);
  return out;
}

Tensor circular_pad(const Ops& ops, const Tensor& self, SymIntList pad) {
  Tensor out = cropped(ops, self, pad);
  for (size_t i = 0; i < pad.size(); i += 2) {
    const int64_t dim = dim_of_pair(i);
    const SymInt size = out.sym_size(dim);
    const SymInt front = sym_max(pad[i], 0);
    const SymInt back = sym_max(pad[i + 1], 0);
    if (front > size || back > size) {
      fail(OY_INVALID_ARGUMENT, "'pad' is {}, which would go round the shape {} more than once",
           pad, self.sym_sizes());
    }
    out =
        ops.cat(Tensors{ops.slice(out, dim, size - front), out, ops.slice(out, dim, 0, back)}, dim);
  }
  return ops.contiguous(out);
}

Tensor pad(const Ops& ops, const Tensor& self, SymIntList pad, std::string_view mode,
           optional<double> value) {
  if (mode == "constant") return ops.constant_pad(self, pad, value.value_or(0));
  if (mode != "reflect" && mode != "replicate" && mode != "circular") {
    fail(OY_NOT_IMPLEMENTED,
         "'mode' is \"{}\", but must be \"constant\", \"reflect\", \"replicate\" or \"circular\"",
         mode);
  }
  check_pairs(self, pad);
  if (value.value_or(0) != 0) fail(OY_INVALID_ARGUMENT, "the mode \"{}\" takes no 'value'", mode);
  const int64_t padded = std::ssize(pad) / 2;
  if (padded < 1 || padded > 3 || self.dim() <= padded || self.dim() > padded + 2) {
    fail(
        OY_NOT_IMPLEMENTED,
        "the mode \"{}\" pads 1 to 3 dimensions that follow one or two others, but 'pad' is {} and "
        "the shape {}",
        mode, pad, self.sym_sizes());
  }
  if (mode == "circular") return circular_pad(ops, self, pad);
  const std::array reflections{ops.reflection_pad1d, ops.reflection_pad2d, ops.reflection_pad3d};
  const std::array replications{ops.replication_pad1d, ops.replication_pad2d,
                                ops.replication_pad3d};
  return (mode == "reflect" ? reflections : replications)[padded - 1](self, pad);
}

Tensor pad_sequence(const Ops& ops, const Tensors& sequences, bool batch_first, double value,
                    std::string_view side) {
  if (side != "left" && side != "right") {
    fail(OY_INVALID_ARGUMENT, R"('padding_side' is "{}", but must be "left" or "right")", side);
  }
  SymInt longest = 0;
  for (const Tensor& each : sequences) longest = sym_max(longest, each.sym_size(0));
  Tensors padded;
  for (const Tensor& each : sequences) {
    std::vector<SymInt> amounts(2 * each.dim(), 0);
    amounts[amounts.size() - (side == "left" ? 2 : 1)] = longest - each.sym_size(0);
    padded.push_back(ops.constant_pad(ops.as(each, sequences[0].dtype()), amounts, value));
  }
  return ops.contiguous(ops.stack(padded, batch_first ? 0 : 1));
}

}  // namespace

void define_padding(const Definer& define) {
  define.primitive("reflection_pad1d(Tensor self, SymInt[2] padding)", kOut);
  define.primitive("reflection_pad2d(Tensor self, SymInt[4] padding)", kOut);
  define.primitive("reflection_pad3d(Tensor self, SymInt[6] padding)", kOut);
  define.primitive("replication_pad1d(Tensor self, SymInt[2] padding)", kOut);
  define.primitive("replication_pad2d(Tensor self, SymInt[4] padding)", kOut);
  define.primitive("replication_pad3d(Tensor self, SymInt[6] padding)", kOut);

  define.composite("constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0)", constant_pad,
                   kOut);
  define.implicit("pad(Tensor self, SymInt[] pad, str mode=\"constant\", float? value=None)", pad);
  define.implicit(
      "pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0., "
      "str padding_side=\"right\")",
      pad_sequence);
}

}  // namespace opyard::aten
