// The kernels of vendor.yaml and awkward.yaml that are not left to stubs.
#include "kernels.hpp"

using opyard::Call;
using opyard::OrDecline;
using opyard::Tensor;

namespace vendor::native {
namespace {

using Maybe = std::optional<Tensor>;
using List = std::vector<Tensor>;

Tensor holding(int64_t number, const Tensor& out) {
  out.mutable_values<int64_t>()[0] = number;
  return out;
}

}  // namespace

OrDecline<Tensor> general(const Call&, const Tensor&, const Maybe&, const List&, Tensor& out) {
  return holding(0, out);
}
OrDecline<Tensor> real_rows(const Call&, const Tensor&, const Maybe&, const List&, Tensor& out) {
  return holding(1, out);
}
OrDecline<Tensor> real_columns(const Call&, const Tensor&, const Maybe&, const List&, Tensor& out) {
  return holding(2, out);
}
OrDecline<Tensor> indices(const Call&, const Tensor&, const Maybe&, const List&, Tensor& out) {
  return holding(3, out);
}

OrDecline<Tensor> add_out(const Call&, const Tensor& self, const Tensor& other,
                          const opyard::Scalar& alpha, Tensor& out) {
  if (alpha.to<double>() != 1) return opyard::decline;
  out.mutable_values<double>()[0] = self.values<double>()[0] - other.values<double>()[0];
  return out;
}

OrDecline<std::string> awkward(const Call&, int64_t arg_template, int64_t arg_errno,
                               int64_t arg_call, int64_t arg_arg_call, int64_t arg_NULL,
                               int64_t arg_int64_t, int64_t support, std::string_view text,
                               std::optional<bool>) {
  const std::array numbers = {arg_template, arg_errno,   arg_call, arg_arg_call,
                              arg_NULL,     arg_int64_t, support};
  return opyard::to_string(numbers) + std::string(text);
}

}  // namespace vendor::native

OrDecline<Tensor> at::native::neg(const Call&, const Tensor& self) {
  return opyard::wrap_number(self.host(), 42);
}
