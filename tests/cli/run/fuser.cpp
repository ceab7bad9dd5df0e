// A vendor's plugin that registers what its options say. It may be loaded under several names.
#include <opyard/pattern.hpp>

using opyard::Tensor;

// The option `kernel` is "right", "wrong", "declining", "relu" or "relu.out".
OPYARD_PLUGIN(library, "fuser", "1.0", "op", "pattern", "second_pattern", "replacement", "kernel") {
  const auto text = [&](const char* name) {
    return library.option<std::string>(name).value_or("");
  };
  const std::string schema = text("op");
  const std::string op = schema.substr(0, schema.find('('));
  if (!op.empty()) {
    bind_pattern_to_op(library, schema, text("pattern"), {.replacement = text("replacement")});
  }
  if (!text("second_pattern").empty()) bind_pattern_to_op(library, op, text("second_pattern"));

  const std::string kernel = text("kernel");
  const opyard::Operator add = library.runtime().handle("aten::add.Tensor");
  const opyard::Operator clamp = library.runtime().handle("aten::clamp_min");
  const opyard::Operator copy = library.runtime().handle("aten::copy_");
  if (kernel == "relu") {
    library.impl("aten::relu", "CPU", [=](const Tensor& x) -> Tensor { return clamp(x, 0); });
  } else if (kernel == "relu.out") {
    library.impl("aten::relu.out", "CPU", [=](const Tensor& x, const Tensor& out) -> Tensor {
      return copy(out, clamp(x, 0));
    });
  } else if (!kernel.empty()) {
    const auto fused = [=](const Tensor& a, const Tensor& b) -> opyard::OrDecline<Tensor> {
      if (kernel == "declining") return opyard::decline;
      return Tensor(clamp(add(a, b), kernel == "right" ? 0 : 1));
    };
    library.impl(op, "CPU", fused, {.dtypes = {opyard::DType::Float32}});
  }
}
