#include "python/src/pickling.hpp"

#include <algorithm>
#include <cstdint>

#include "python/src/arrays.hpp"
#include "python/src/errors.hpp"
#include "python/src/tensor.hpp"
#include "python/src/values.hpp"

namespace opyard::python {
namespace {

size_t bytes_in(const Tensor& tensor) {
  return static_cast<size_t>(tensor.numel()) * element_size(tensor.dtype());
}

// The dtype goes as DLPack's numbers, since the package has no name for some.
nb::tuple pack_tensor(nb::handle object) {
  if (!is_tensor(object.ptr())) throw nb::type_error();
  Tensor tensor = pin(object.ptr());
  if ((tensor.get()->flags & OY_TENSOR_CONTIGUOUS) == 0) tensor = copy_of(*tensor.get());
  const oy_dtype dtype = tensor.get()->dtype;
  return nb::make_tuple(nb::bytes(tensor.data(), bytes_in(tensor)), object.attr("shape"),
                        dtype.code, dtype.bits, dtype.lanes);
}

nb::object unpack_tensor(const nb::bytes& elements, const nb::tuple& shape, uint8_t code,
                         uint8_t bits, uint16_t lanes) {
  const Values sizes(1);
  if (!to_value(shape.ptr(), {Kind::List, {Type{Kind::Int}}}, {}, sizes[0])) throw nb::type_error();
  const IntList list(sizes[0].as_ints, sizes[0].count);
  Tensor tensor = Tensor::create(host, Tensor::describe(list, from_c(oy_dtype{code, bits, lanes})));
  if (bytes_in(tensor) != elements.size()) {
    raise(PyExc_ValueError, "the pickled tensor is damaged: its bytes do not fit its shape.");
  }
  std::copy_n(elements.c_str(), elements.size(), static_cast<char*>(tensor.data()));
  return tensor_to_python(std::move(tensor), nullptr);
}

}  // namespace

void bind_pickling(nb::module_& module) {
  module.def("pack_tensor", pack_tensor);
  module.def("unpack_tensor", unpack_tensor);
}

}  // namespace opyard::python
