#include "aten/decompositions/term.hpp"

#include "common/convert.hpp"

namespace opyard::aten::decomposed {

bool is_host_scalar(const Tensor& tensor) {
  return tensor.dim() == 0 && tensor.device() == Device::cpu();
}

Tensor host_scalar(const Ops& ops, const Scalar& value, DType dtype) {
  Tensor scalar = opyard::empty(ops.runtime.host(), {}, dtype);
  common::with_element_type(dtype, [&]<class T>(T) {
    *static_cast<T*>(scalar.data()) = common::convert_scalar<T>(value);
  });
  return scalar;
}

Scalar value_of(const Tensor& scalar) {
  // A delegate on cpu is shown a decomposition by a run on fake tensors.
  if (scalar.is_fake()) throw Error(OY_DATA_DEPENDENT, "a fake scalar has no value.");
  return common::with_element_type(scalar.dtype(), [&]<class T>(T) -> Scalar {
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    return common::convert<Wide>(*static_cast<const T*>(scalar.data()));
  });
}

Tensor Term::beside(const Term& other) const {
  if (ops_ != nullptr) return tensor_;
  if (is_floating(other.dtype())) return other.ops_->number(literal_);
  if (other.dtype() == DType::Bool) return other.ops_->number(literal_ != 0);
  return other.ops_->number(static_cast<int64_t>(literal_));
}

Term Term::binary(Which op, const Term& a, const Term& b) {
  const Ops& ops = a.ops_ != nullptr ? *a.ops_ : *b.ops_;
  return {ops, (ops.*op)(a.beside(b), b.beside(a))};
}

Term where(const Term& condition, const Term& a, const Term& b) {
  return condition.apply(&Ops::where, a.beside(b), b.beside(a));
}

Term operator-(const Term& a, const Term& b) {
  const Ops& ops = a.ops_ != nullptr ? *a.ops_ : *b.ops_;
  return {ops, ops.add(a.beside(b), b.beside(a), -1)};
}

Term operator+(const Term& a, const Term& b) { return Term::binary(&Ops::add, a, b); }
Term operator*(const Term& a, const Term& b) { return Term::binary(&Ops::mul, a, b); }
Term operator/(const Term& a, const Term& b) { return Term::binary(&Ops::div, a, b); }
Term operator-(const Term& x) { return x * -1; }
Term equal(const Term& a, const Term& b) { return Term::binary(&Ops::eq, a, b); }
Term less(const Term& a, const Term& b) { return Term::binary(&Ops::lt, a, b); }
Term at_most(const Term& a, const Term& b) { return Term::binary(&Ops::le, a, b); }

Term clamp(const Term& x, optional<double> lowest, optional<double> highest) {
  return x.apply(&Ops::clamp, lowest, highest);
}

Term abs(const Term& x) { return x.apply(&Ops::abs); }
Term exp(const Term& x) { return x.apply(&Ops::exp); }
Term expm1(const Term& x) { return x.apply(&Ops::expm1); }
Term log(const Term& x) { return x.apply(&Ops::log); }
Term log1p(const Term& x) { return x.apply(&Ops::log1p); }
Term sigmoid(const Term& x) { return x.apply(&Ops::sigmoid); }

Term mirrored(const Term& x) { return (is_floating(x.dtype()) ? -0.0 : -1) - x; }

}  // namespace opyard::aten::decomposed
