// Bitwise operators with a number in the place of a tensor, and Python's names for them.
#include "aten/definer.hpp"

namespace opyard::aten {

void define_bitwise(const Definer& define) {
  define.composite("bitwise_and.Scalar(Tensor self, Scalar other)",
                   Alias{"bitwise_and.Tensor", kSecond}, kInPlace | kCastingOut);
  define.composite("bitwise_and.Scalar_Tensor(Scalar self, Tensor other)",
                   Alias{"bitwise_and.Tensor", kFirst}, kOut);
  define.composite("bitwise_or.Scalar(Tensor self, Scalar other)",
                   Alias{"bitwise_or.Tensor", kSecond}, kInPlace | kCastingOut);
  define.composite("bitwise_or.Scalar_Tensor(Scalar self, Tensor other)",
                   Alias{"bitwise_or.Tensor", kFirst}, kOut);
  define.composite("bitwise_xor.Scalar(Tensor self, Scalar other)",
                   Alias{"bitwise_xor.Tensor", kSecond}, kInPlace | kCastingOut);
  define.composite("bitwise_xor.Scalar_Tensor(Scalar self, Tensor other)",
                   Alias{"bitwise_xor.Tensor", kFirst}, kOut);
  define.composite("bitwise_left_shift.Scalar_Tensor(Scalar self, Tensor other)",
                   Alias{"bitwise_left_shift.Tensor", kFirst}, kOut);
  define.composite("bitwise_left_shift.Tensor_Scalar(Tensor self, Scalar other)",
                   Alias{"bitwise_left_shift.Tensor", kSecond}, kInPlace | kCastingOut);
  define.composite("bitwise_right_shift.Scalar_Tensor(Scalar self, Tensor other)",
                   Alias{"bitwise_right_shift.Tensor", kFirst}, kOut);
  define.composite("bitwise_right_shift.Tensor_Scalar(Tensor self, Scalar other)",
                   Alias{"bitwise_right_shift.Tensor", kSecond}, kInPlace | kCastingOut);

  define.implicit("__and__.Scalar(Tensor self, Scalar other)", Alias{"bitwise_and.Scalar"},
                  {kInPlace, "__iand__.Scalar"});
  define.implicit("__and__.Tensor(Tensor self, Tensor other)", Alias{"bitwise_and.Tensor"},
                  {kInPlace, "__iand__.Tensor"});
  define.implicit("__or__.Scalar(Tensor self, Scalar other)", Alias{"bitwise_or.Scalar"},
                  {kInPlace, "__ior__.Scalar"});
  define.implicit("__or__.Tensor(Tensor self, Tensor other)", Alias{"bitwise_or.Tensor"},
                  {kInPlace, "__ior__.Tensor"});
  define.implicit("__xor__.Scalar(Tensor self, Scalar other)", Alias{"bitwise_xor.Scalar"},
                  {kInPlace, "__ixor__.Scalar"});
  define.implicit("__xor__.Tensor(Tensor self, Tensor other)", Alias{"bitwise_xor.Tensor"},
                  {kInPlace, "__ixor__.Tensor"});
  define.composite("__lshift__.Scalar(Tensor self, Scalar other)",
                   Alias{"bitwise_left_shift.Tensor", kSecond},
                   {kInPlace | kOut, "__ilshift__.Scalar", "__lshift__.Scalar_out"});
  define.composite("__lshift__.Tensor(Tensor self, Tensor other)",
                   Alias{"bitwise_left_shift.Tensor"},
                   {kInPlace | kOut, "__ilshift__.Tensor", "__lshift__.Tensor_out"});
  define.composite("__rshift__.Scalar(Tensor self, Scalar other)",
                   Alias{"bitwise_right_shift.Tensor", kSecond},
                   {kInPlace | kOut, "__irshift__.Scalar", "__rshift__.Scalar_out"});
  define.composite("__rshift__.Tensor(Tensor self, Tensor other)",
                   Alias{"bitwise_right_shift.Tensor"},
                   {kInPlace | kOut, "__irshift__.Tensor", "__rshift__.Tensor_out"});
}

}  // namespace opyard::aten
