// What an operator's declaration says beside its schema: its variants and its tags.
#pragma once

namespace opyard::common::forms {

enum FormFlags : unsigned {
  // The variants. Their schemas follow from the operator's, and they are implicit composites if it
  // is one. The three flags after kOut each ask for an out= variant too.
  kInPlace = 1U << 0U,
  kOut = 1U << 1U,
  // `out` may have another dtype than the result, of the same kind or a higher one. The `self` of
  // an in-place variant always may.
  kCastingOut = kOut | 1U << 2U,
  kImplicitOut = kOut | 1U << 3U,  // an implicit composite, although the operator is not
  kExplicitOut = kOut | 1U << 4U,  // the other way round

  kSeeded = 1U << 5U,        // the tag nondeterministic_seeded, which the variants get too
  kDynamicShape = 1U << 6U,  // the tag dynamic_output_shape
  kInPlaceView = 1U << 7U,   // the tag inplace_view

  // It takes a tensor that may require grad, and gives nothing that could.
  kNoGradient = 1U << 8U,
  // Its Device argument picks the backend. In the out= variant, `out` stands for the TensorOptions.
  kFactory = 1U << 9U,
};

// The variants of "f" are called "f_" and "f.out", and those of "f.x" are "f_.x" and "f.x_out".
// Where PyTorch has other names, they follow the flags, with the in-place variant's first.
//
// An out= variant with several results names its arguments after them, or else `out0`, `out1` and
// so on. Other names for them go in parentheses: {kOut, "max.dim_max(max, max_values)"}.
struct Forms {
  constexpr Forms(unsigned flags = 0, const char* first = nullptr, const char* second = nullptr)
      : flags(flags),
        in_place(has(kInPlace) ? first : nullptr),
        out(has(kInPlace) ? second : first) {}

  constexpr bool has(FormFlags flag) const { return (flags & flag) == flag; }

  unsigned flags;
  const char* in_place;
  const char* out;
};

}  // namespace opyard::common::forms
