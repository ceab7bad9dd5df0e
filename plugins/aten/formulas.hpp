// How a derivative formula is written: for each tensor argument, what its gradient reads, and a
// function.
//
//   formulas.add("exp", {{"self", {kResult}, [](const Step& step) {
//                          return step.ops.mul(step.grad, step.result());
//                        }}});
//
// All formulas share one save_for_backward and one backward, so a new one instantiates nothing.
#pragma once

#include <opyard/custom_op.h>

#include <array>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "aten/ops.hpp"

namespace opyard::aten {

// All of a tensor but its data, which it does not keep alive.
struct Shape {
  std::vector<SymInt> sizes;
  std::vector<SymInt> strides;
  SymInt offset;
  DType dtype;
  Device device;
};

// Besides the names of tensor arguments, a derivative can list these among what it reads.
inline constexpr std::string_view kResult = "<result>";
inline constexpr std::string_view kShape = "<shape>";  // that of its own argument

// What a derivative computes from.
class Step {
 public:
  Step(const Ops& ops, const Tensor& grad, const oy_schema& schema, const oy_value* saved,
       std::span<const Shape> shapes)
      : ops(ops), grad(grad), schema_(schema), saved_(saved), shapes_(shapes) {}

  // Any argument that holds no tensor, and those that the derivative lists.
  template <class T = Tensor>
  T input(std::string_view name) const {
    return value_as<T>(saved(name));
  }
  const oy_value& saved(std::string_view name) const;  // the same, to pass on as it is
  Tensor result() const { return input(kResult); }
  const Shape& shape() const { return shapes().front(); }
  std::span<const Shape> shapes() const;  // for a list of tensors

  const Ops& ops;
  const Tensor& grad;

 private:
  const oy_schema& schema_;
  const oy_value* saved_;
  std::span<const Shape> shapes_;
};

// The gradient of one argument, in any floating-point dtype. What it `reads` is saved only if that
// argument needs a gradient.
struct Derivative {
  const char* argument;
  std::array<std::string_view, 3> reads;
  Tensor (*of_tensor)(const Step&);
  std::vector<Tensor> (*of_list)(const Step&) = nullptr;  // instead, for a list of tensors
};

// The flags of a formula.
inline constexpr uint32_t kBroadcasts = OY_BACKWARD_BROADCASTS;  // the host sums each gradient
inline constexpr uint32_t kAliases = OY_BACKWARD_ALIASES;  // of a view, or an in-place operator

class Formulas {
 public:
  Formulas(const Library& library, std::shared_ptr<const Ops> ops);

  // For an operator with one result.
  void add(const char* name, std::initializer_list<Derivative> derivatives, uint32_t flags = 0,
           Source source = Source()) const;

 private:
  Library library_;
  std::shared_ptr<const Ops> ops_;
};

// Derivatives and steps that several families have.
inline Tensor unchanged(const Step& step) { return step.grad; }
inline Tensor zero(const Step& step) { return step.ops.zeros_like(step.grad); }
// `tensor` times the Scalar argument of that name.
Tensor scaled(const Step& step, const Tensor& tensor, std::string_view factor);
Tensor zeros_of(const Step& step, const Shape& shape);

// For a `dim` that the forward call has checked.
inline size_t from_front(int64_t dim, size_t rank) {
  return dim < 0 ? rank - static_cast<size_t>(-dim) : static_cast<size_t>(dim);
}

}  // namespace opyard::aten
