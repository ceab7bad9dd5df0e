// Arithmetic on tensors in the notation of formulas: `1 / (1 + exp(-x))` calls four operators.
#pragma once

#include "aten/ops.hpp"

namespace opyard::aten::decomposed {

// A 0-dimensional CPU tensor, which an operator takes beside those of any device.
bool is_host_scalar(const Tensor& tensor);
Tensor host_scalar(const Ops& ops, const Scalar& value, DType dtype);
Scalar value_of(const Tensor& scalar);

// A tensor, or a literal that takes the kind of the tensor that it meets.
class Term {
 public:
  using Which = Operator Ops::*;

  Term(Decline /*nothing*/) {}
  Term(double literal) : literal_(literal) {}
  Term(const Ops& ops, Tensor tensor) : ops_(&ops), tensor_(std::move(tensor)) {}

  const Tensor& tensor() const { return tensor_; }
  DType dtype() const { return tensor_.dtype(); }

  // Calls an operator whose other arguments are no terms.
  template <class... Others>
  Term apply(Which op, const Others&... others) const {
    return {*ops_, (ops_->*op)(tensor_, others...)};
  }
  // In these two, one of `a` and `b` may be a literal.
  static Term binary(Which op, const Term& a, const Term& b);
  friend Term where(const Term& condition, const Term& a, const Term& b);
  // It is add with an `alpha` of -1, so that a device needs no sub.
  friend Term operator-(const Term& a, const Term& b);

 private:
  Tensor beside(const Term& other) const;

  const Ops* ops_ = nullptr;
  Tensor tensor_;
  double literal_ = 0;
};

Term operator+(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term operator-(const Term& x);  // by mul
Term equal(const Term& a, const Term& b);
Term less(const Term& a, const Term& b);
Term at_most(const Term& a, const Term& b);
Term clamp(const Term& x, optional<double> lowest, optional<double> highest);
Term abs(const Term& x);
Term exp(const Term& x);
Term expm1(const Term& x);
Term log(const Term& x);
Term log1p(const Term& x);
Term sigmoid(const Term& x);

// It reverses the order of floats and of integers by an add, which overflows for none.
Term mirrored(const Term& x);

}  // namespace opyard::aten::decomposed
