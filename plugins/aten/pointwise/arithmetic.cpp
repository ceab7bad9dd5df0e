// Arithmetic with a number in the place of a tensor, and NumPy's names for it.
#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

Tensor rsub(const Ops& ops, const Tensor& self, const Tensor& other, const Scalar& alpha) {
  return ops.sub(other, self, alpha);
}

Tensor square(const Ops& ops, const Tensor& self) { return ops.pow(self, 2); }

}  // namespace

void define_arithmetic(const Definer& define) {
  define.composite("add.Scalar(Tensor self, Scalar other, Scalar alpha=1)",
                   Alias{"add.Tensor", kSecond}, kInPlace | kOut);
  define.composite("sub.Scalar(Tensor self, Scalar other, Scalar alpha=1)",
                   Alias{"sub.Tensor", kSecond}, kInPlace | kOut);
  define.composite("mul.Scalar(Tensor self, Scalar other)", Alias{"mul.Tensor", kSecond},
                   kInPlace | kOut);
  define.composite("div.Scalar(Tensor self, Scalar other)", Alias{"div.Tensor", kSecond},
                   kInPlace | kOut);
  define.composite("div.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode)",
                   Alias{"div.Tensor_mode", kSecond}, kInPlace | kOut);
  define.composite("rsub.Scalar(Tensor self, Scalar other, Scalar alpha=1)",
                   Alias{"rsub.Tensor", kSecond}, kOut);
  define.composite("rsub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1)", rsub, kOut);

  define.composite("floor_divide.Scalar(Tensor self, Scalar other)", Alias{"floor_divide", kSecond},
                   kInPlace | kOut);
  define.composite("fmod.Scalar(Tensor self, Scalar other)", Alias{"fmod.Tensor", kSecond},
                   kInPlace | kCastingOut);
  define.composite("remainder.Scalar(Tensor self, Scalar other)",
                   Alias{"remainder.Tensor", kSecond}, kInPlace | kCastingOut);
  define.composite("remainder.Scalar_Tensor(Scalar self, Tensor other)",
                   Alias{"remainder.Tensor", kFirst}, kOut);
  define.composite("pow.Scalar(Scalar self, Tensor exponent)", Alias{"pow.Tensor_Tensor", kFirst},
                   kCastingOut);
  define.implicit("square(Tensor self)", square, kInPlace | kCastingOut);
  define.composite("sgn(Tensor self)", Alias{"sign"}, kInPlace | kOut);

  define.implicit("absolute(Tensor self)", Alias{"abs"}, kInPlace | kOut);
  define.implicit("negative(Tensor self)", Alias{"neg"}, kInPlace | kOut);
  define.implicit("fix(Tensor self)", Alias{"trunc"}, kInPlace | kOut);
  define.implicit("subtract.Scalar(Tensor self, Scalar other, Scalar alpha=1)", Alias{"sub.Scalar"},
                  kInPlace);
  define.implicit("subtract.Tensor(Tensor self, Tensor other, *, Scalar alpha=1)",
                  Alias{"sub.Tensor"},
                  {kInPlace | kCastingOut, "subtract_.Tensor", "subtract.out"});
  define.implicit("multiply.Scalar(Tensor self, Scalar other)", Alias{"mul.Scalar"}, kInPlace);
  define.implicit("multiply.Tensor(Tensor self, Tensor other)", Alias{"mul.Tensor"},
                  {kInPlace | kCastingOut, "multiply_.Tensor", "multiply.out"});
  define.implicit("divide.Scalar(Tensor self, Scalar other)", Alias{"div.Scalar"}, kInPlace);
  define.implicit("divide.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode)",
                  Alias{"div.Scalar_mode"}, kInPlace);
  define.implicit("divide.Tensor(Tensor self, Tensor other)", Alias{"div.Tensor"},
                  {kInPlace | kCastingOut, "divide_.Tensor", "divide.out"});
  define.implicit("divide.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode)",
                  Alias{"div.Tensor_mode"},
                  {kInPlace | kCastingOut, "divide_.Tensor_mode", "divide.out_mode"});
  define.implicit("true_divide.Scalar(Tensor self, Scalar other)", Alias{"div.Scalar"}, kInPlace);
  define.implicit("true_divide.Tensor(Tensor self, Tensor other)", Alias{"div.Tensor"},
                  {kInPlace | kCastingOut, "true_divide_.Tensor", "true_divide.out"});
}

}  // namespace opyard::aten
