// The operators of plugin.c, through the C++ API of 1.0. Strings, vectors and exceptions are what
// another compiler or standard library could get wrong.
#define OPYARD_PLUGIN_FLAGS OY_PLUGIN_MAY_UNMAP
#include <numeric>
#include <opyard/custom_op.hpp>
#include <opyard/pattern.hpp>

using opyard::Tensor;

static opyard::OrDecline<Tensor> scale(const opyard::Call& call, const Tensor& x, double by) {
  if (!x.is_contiguous()) return opyard::decline;
  Tensor result = call.prepare_results().value();
  for (int64_t i = 0; i < x.numel(); ++i) {
    result.mutable_values<float>()[i] = x.values<float>()[i] * static_cast<float>(by);
  }
  return result;
}

OPYARD_PLUGIN(library, "kept", "1.0", "start") {
  const opyard::Operator mul = library.runtime().handle("aten::mul.Scalar");
  const opyard::CustomOp op = opyard::custom_op<scale>(library, "kept::scale", {"x", "by"});
  op.impl("cpu", scale, {.dtypes = {opyard::DType::Float32}});
  op.impl_abstract([](const Tensor& x, double) { return opyard::empty_like(x); });
  op.impl_save_for_backward([](const opyard::Forward& call) { return call.input<double>("by"); });
  op.impl_backward([mul](double by, const Tensor& gradient) -> opyard::Gradients {
    return {{"x", mul(gradient, by)}};
  });

  const int64_t start = library.option<int64_t>("start").value_or(0);
  library.def("kept::total(str label, int[] numbers) -> (str, int)");
  library.impl("kept::total", {},
               [start](const std::string& label, const std::vector<int64_t>& numbers) {
                 if (numbers.empty()) throw opyard::Error(OY_INVALID_ARGUMENT, label + " is empty");
                 return std::tuple(label, std::accumulate(numbers.begin(), numbers.end(), start));
               });

  opyard::bind_pattern_to_op(library, "kept::relu_of_neg(Tensor x) -> Tensor",
                             "aten::relu(aten::neg(x))");
}
