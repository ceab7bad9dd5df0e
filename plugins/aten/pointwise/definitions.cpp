// The pointwise operators and their variants, with the schemas that PyTorch 2.14.1 prints. Those
// that have kernels are in common/pointwise/operators.hpp.
#include <array>

#include "aten/pointwise/pointwise.hpp"
#include "common/pointwise/operators.hpp"

namespace opyard::aten {
namespace {

constexpr const char* kUnary = "Tensor self";
constexpr const char* kBinary = "Tensor self, Tensor other";
constexpr const char* kWithNumber = "Tensor self, Scalar other";
constexpr const char* kOfNumber = "Scalar self, Tensor other";

constexpr auto kOperators = std::to_array<VariantNames>({
    {"absolute", kUnary, "absolute_", "absolute.out", kImplicitInPlace | kImplicitOut},
    {"add.Scalar", "Tensor self, Scalar other, Scalar alpha=1", "add_.Scalar", "add.Scalar_out"},
    {"__and__.Scalar", kWithNumber, "__iand__.Scalar", nullptr, kImplicitInPlace},
    {"__and__.Tensor", kBinary, "__iand__.Tensor", nullptr, kImplicitInPlace},
    {"arccos", kUnary, "arccos_", "arccos.out", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"arccosh", kUnary, "arccosh_", "arccosh.out", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"arcsin", kUnary, "arcsin_", "arcsin.out", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"arcsinh", kUnary, "arcsinh_", "arcsinh.out", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"arctan", kUnary, "arctan_", "arctan.out", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"arctan2", kBinary, "arctan2_", "arctan2.out", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"arctanh", kUnary, "arctanh_", "arctanh.out", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"bitwise_and.Scalar", kWithNumber, "bitwise_and_.Scalar", "bitwise_and.Scalar_out",
     kCastsToOut},
    {"bitwise_and.Scalar_Tensor", kOfNumber, nullptr, "bitwise_and.Scalar_Tensor_out"},
    {"bitwise_left_shift.Scalar_Tensor", kOfNumber, nullptr,
     "bitwise_left_shift.Scalar_Tensor_out"},
    {"bitwise_left_shift.Tensor_Scalar", kWithNumber, "bitwise_left_shift_.Tensor_Scalar",
     "bitwise_left_shift.Tensor_Scalar_out", kCastsToOut},
    {"bitwise_or.Scalar", kWithNumber, "bitwise_or_.Scalar", "bitwise_or.Scalar_out", kCastsToOut},
    {"bitwise_or.Scalar_Tensor", kOfNumber, nullptr, "bitwise_or.Scalar_Tensor_out"},
    {"bitwise_right_shift.Scalar_Tensor", kOfNumber, nullptr,
     "bitwise_right_shift.Scalar_Tensor_out"},
    {"bitwise_right_shift.Tensor_Scalar", kWithNumber, "bitwise_right_shift_.Tensor_Scalar",
     "bitwise_right_shift.Tensor_Scalar_out", kCastsToOut},
    {"bitwise_xor.Scalar", kWithNumber, "bitwise_xor_.Scalar", "bitwise_xor.Scalar_out",
     kCastsToOut},
    {"bitwise_xor.Scalar_Tensor", kOfNumber, nullptr, "bitwise_xor.Scalar_Tensor_out"},
    {"celu", "Tensor self, Scalar alpha=1.", "celu_", "celu.out"},
    {"clamp_max.Tensor", "Tensor self, Tensor max", "clamp_max_.Tensor", "clamp_max.Tensor_out",
     kCastsToOut},
    {"clamp_min.Tensor", "Tensor self, Tensor min", "clamp_min_.Tensor", "clamp_min.Tensor_out",
     kCastsToOut},
    {"clip", "Tensor self, Scalar? min=None, Scalar? max=None", "clip_", "clip.out",
     kImplicitInPlace | kImplicitOut},
    {"clip.Tensor", "Tensor self, Tensor? min=None, Tensor? max=None", "clip_.Tensor",
     "clip.Tensor_out", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"div.Scalar", kWithNumber, "div_.Scalar", "div.Scalar_out"},
    {"div.Scalar_mode", "Tensor self, Scalar other, *, str? rounding_mode", "div_.Scalar_mode",
     "div.Scalar_mode_out"},
    {"divide.Scalar", kWithNumber, "divide_.Scalar", nullptr, kImplicitInPlace},
    {"divide.Scalar_mode", "Tensor self, Scalar other, *, str? rounding_mode",
     "divide_.Scalar_mode", nullptr, kImplicitInPlace},
    {"divide.Tensor", kBinary, "divide_.Tensor", "divide.out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"divide.Tensor_mode", "Tensor self, Tensor other, *, str? rounding_mode",
     "divide_.Tensor_mode", "divide.out_mode", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"eq.Scalar", kWithNumber, "eq_.Scalar", "eq.Scalar_out", kCastsToOut},
    {"fix", kUnary, "fix_", "fix.out", kImplicitInPlace | kImplicitOut},
    {"floor_divide.Scalar", kWithNumber, "floor_divide_.Scalar", "floor_divide.Scalar_out"},
    {"fmod.Scalar", kWithNumber, "fmod_.Scalar", "fmod.Scalar_out", kCastsToOut},
    {"ge.Scalar", kWithNumber, "ge_.Scalar", "ge.Scalar_out", kCastsToOut},
    {"glu", "Tensor self, int dim=-1", nullptr, "glu.out", kCastsToOut},
    {"greater.Scalar", kWithNumber, "greater_.Scalar", "greater.Scalar_out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"greater.Tensor", kBinary, "greater_.Tensor", "greater.Tensor_out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"greater_equal.Scalar", kWithNumber, "greater_equal_.Scalar", "greater_equal.Scalar_out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"greater_equal.Tensor", kBinary, "greater_equal_.Tensor", "greater_equal.Tensor_out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"gt.Scalar", kWithNumber, "gt_.Scalar", "gt.Scalar_out", kCastsToOut},
    {"isfinite", kUnary},
    {"le.Scalar", kWithNumber, "le_.Scalar", "le.Scalar_out", kCastsToOut},
    {"less.Scalar", kWithNumber, "less_.Scalar", "less.Scalar_out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"less.Tensor", kBinary, "less_.Tensor", "less.Tensor_out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"less_equal.Scalar", kWithNumber, "less_equal_.Scalar", "less_equal.Scalar_out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"less_equal.Tensor", kBinary, "less_equal_.Tensor", "less_equal.Tensor_out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"log_sigmoid", kUnary, nullptr, "log_sigmoid.out", kImplicitOut},
    {"__lshift__.Scalar", kWithNumber, "__ilshift__.Scalar", "__lshift__.Scalar_out"},
    {"__lshift__.Tensor", kBinary, "__ilshift__.Tensor", "__lshift__.Tensor_out"},
    {"lt.Scalar", kWithNumber, "lt_.Scalar", "lt.Scalar_out", kCastsToOut},
    {"masked_fill.Tensor", "Tensor self, Tensor mask, Tensor value", "masked_fill_.Tensor",
     "masked_fill.Tensor_out"},
    {"max.other", kBinary, nullptr, "max.out", kCastsToOut | kImplicitOut},
    {"min.other", kBinary, nullptr, "min.out", kCastsToOut | kImplicitOut},
    {"mul.Scalar", kWithNumber, "mul_.Scalar", "mul.Scalar_out"},
    {"multiply.Scalar", kWithNumber, "multiply_.Scalar", nullptr, kImplicitInPlace},
    {"multiply.Tensor", kBinary, "multiply_.Tensor", "multiply.out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"ne.Scalar", kWithNumber, "ne_.Scalar", "ne.Scalar_out", kCastsToOut},
    {"negative", kUnary, "negative_", "negative.out", kImplicitInPlace | kImplicitOut},
    {"not_equal.Scalar", kWithNumber, "not_equal_.Scalar", "not_equal.Scalar_out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"not_equal.Tensor", kBinary, "not_equal_.Tensor", "not_equal.Tensor_out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"__or__.Scalar", kWithNumber, "__ior__.Scalar", nullptr, kImplicitInPlace},
    {"__or__.Tensor", kBinary, "__ior__.Tensor", nullptr, kImplicitInPlace},
    {"pow.Scalar", "Scalar self, Tensor exponent", nullptr, "pow.Scalar_out", kCastsToOut},
    {"prelu", "Tensor self, Tensor weight"},
    {"relu6", kUnary, "relu6_", nullptr, kImplicitInPlace},
    {"remainder.Scalar", kWithNumber, "remainder_.Scalar", "remainder.Scalar_out", kCastsToOut},
    {"remainder.Scalar_Tensor", kOfNumber, nullptr, "remainder.Scalar_Tensor_out"},
    {"__rshift__.Scalar", kWithNumber, "__irshift__.Scalar", "__rshift__.Scalar_out"},
    {"__rshift__.Tensor", kBinary, "__irshift__.Tensor", "__rshift__.Tensor_out"},
    {"rsub.Scalar", "Tensor self, Scalar other, Scalar alpha=1", nullptr, "rsub.Scalar_out"},
    {"rsub.Tensor", "Tensor self, Tensor other, *, Scalar alpha=1", nullptr, "rsub.Tensor_out"},
    {"selu", kUnary, "selu_", nullptr, kImplicitInPlace},
    {"sgn", kUnary, "sgn_", "sgn.out"},
    {"special_erf", kUnary, nullptr, "special_erf.out", kCastsToOut | kImplicitOut},
    {"special_expit", kUnary, nullptr, "special_expit.out", kCastsToOut | kImplicitOut},
    {"square", kUnary, "square_", "square.out", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"sub.Scalar", "Tensor self, Scalar other, Scalar alpha=1", "sub_.Scalar", "sub.Scalar_out"},
    {"subtract.Scalar", "Tensor self, Scalar other, Scalar alpha=1", "subtract_.Scalar", nullptr,
     kImplicitInPlace},
    {"subtract.Tensor", "Tensor self, Tensor other, *, Scalar alpha=1", "subtract_.Tensor",
     "subtract.out", kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"true_divide.Scalar", kWithNumber, "true_divide_.Scalar", nullptr, kImplicitInPlace},
    {"true_divide.Tensor", kBinary, "true_divide_.Tensor", "true_divide.out",
     kCastsToOut | kImplicitInPlace | kImplicitOut},
    {"where.Scalar", "Tensor condition, Scalar self, Scalar other"},
    {"where.ScalarOther", "Tensor condition, Tensor self, Scalar other"},
    {"where.ScalarSelf", "Tensor condition, Scalar self, Tensor other"},
    {"__xor__.Scalar", kWithNumber, "__ixor__.Scalar", nullptr, kImplicitInPlace},
    {"__xor__.Tensor", kBinary, "__ixor__.Tensor", nullptr, kImplicitInPlace},
});

}  // namespace

void define_pointwise(const Library& library, const Variants& variants) {
  const auto define = [&](const VariantNames& names) {
    library.def(std::string("aten::") + names.functional + '(' + names.parameters + ") -> Tensor");
    variants.add(names);
  };
  for (const common::element::Names& row : common::element::kOperators.names) {
    define({row.functional, row.parameters, row.in_place, row.out,
            row.casts_to_out ? unsigned{kCastsToOut} : 0U});
  }
  for (const VariantNames& names : kOperators) define(names);
  library.def("aten::log_sigmoid_forward(Tensor self) -> (Tensor output, Tensor buffer)");
  library.def("aten::where(Tensor condition) -> Tensor[]");
}

}  // namespace opyard::aten
