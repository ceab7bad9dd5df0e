// Fuses relu(a + b) for a constant b, whose packed form is b times the option `scale`. Without that
// option it packs nothing, and its operator stands for the option `pattern`.
#include <opyard/pattern.hpp>
#include <opyard/plugin.hpp>

using opyard::Tensor;

OPYARD_PLUGIN(library, "repacking", "1.0", "scale", "pattern") {
  const char* schema = "repacking::fused(Tensor a, Tensor b) -> Tensor";
  const std::optional<double> scale = library.option<double>("scale");
  if (!scale) {
    opyard::bind_pattern_to_op(library, schema, library.option<std::string>("pattern").value());
    return;
  }
  const opyard::Operator mul = library.runtime().handle("aten::mul.Scalar");
  library.def("repacking::pack(Tensor b) -> Tensor");
  library.impl("repacking::pack", opyard::key::CPU,
               [=](const Tensor& b) { return mul(b, *scale); });
  library.def("repacking::unpack(Tensor a, Tensor packed) -> Tensor");
  library.impl("repacking::unpack", opyard::key::CPU,
               [=](const Tensor& /*a*/, const Tensor& packed) { return mul(packed, 1 / *scale); });
  opyard::bind_pattern_to_op(
      library, schema, "aten::relu(aten::add.Tensor(a, b))",
      {.replacement = "aten::relu(aten::add.Tensor(a, repacking::unpack(a, repacking::pack(b))))",
       .constants = {"b"}});
}
