#include "python/src/autograd.hpp"

#include <opyard/autograd.h>

#include <vector>

#include "python/src/tensor.hpp"
#include "python/src/values.hpp"

namespace opyard::python {
namespace {

oy_tensor* tensor_in(nb::handle object) {
  if (!is_tensor(object.ptr())) {
    raise(PyExc_TypeError,
          "expected an opyard.Tensor, but got " + describe_type(object.ptr()) + '.');
  }
  return usable_handle_of(object.ptr());
}

oy_tensor* tensor_or_null_in(nb::handle object) {
  return object.is_none() ? nullptr : tensor_in(object);
}

// Borrowed from the tuple.
std::vector<oy_tensor*> all_in(const nb::tuple& objects, oy_tensor* (*read)(nb::handle)) {
  std::vector<oy_tensor*> tensors;
  for (const nb::handle object : objects) tensors.push_back(read(object));
  return tensors;
}

nb::object tensor_or_none(Tensor tensor, Session* session) {
  return tensor.defined() ? tensor_to_python(std::move(tensor), session) : nb::none();
}

// With `inputs` it gives their gradients, and with None it adds to those of the leaves.
nb::list run_pass(Session& session, const nb::tuple& outputs, const nb::tuple& gradients,
                  nb::handle inputs, uint64_t flags) {
  const InUse use(session);
  oy_runtime* runtime = session.runtime();
  const std::vector<oy_tensor*> starts = all_in(outputs, tensor_in);
  for (const nb::handle output : outputs) {
    // Its history is in that runtime, which must be open.
    if (const Session* maker = as_tensor(output.ptr()).session) maker->runtime();
  }
  const std::vector<oy_tensor*> seeds = all_in(gradients, tensor_or_null_in);
  if (seeds.size() != starts.size()) {
    raise(PyExc_ValueError, "there are " + std::to_string(starts.size()) + " outputs, but " +
                                std::to_string(seeds.size()) + " gradients for them.");
  }
  const oy_backward_pass pass{sizeof pass, starts.data(), seeds.data(), starts.size(), flags};
  if (inputs.is_none()) {
    run_released([&] { return host->autograd->backward(runtime, &pass); });
    return {};
  }
  const std::vector<oy_tensor*> ends = all_in(nb::cast<nb::tuple>(inputs), tensor_in);
  std::vector<oy_tensor*> found(ends.size());
  std::vector<Tensor> owned(ends.size());
  run_released([&] {
    oy_error* outcome =
        host->autograd->grad(runtime, &pass, ends.data(), ends.size(), found.data());
    for (size_t i = 0; i < found.size(); ++i) owned[i] = Tensor::adopt(found[i]);
    return outcome;
  });
  nb::list results;
  for (Tensor& each : owned) results.append(tensor_or_none(std::move(each), &session));
  return results;
}

// Gives the setting as it was, and changes it unless `after` is None.
int32_t swap_setting(oy_error* (*swap)(oy_runtime*, const int32_t*, int32_t*),
                     const Session& session, nb::handle after) {
  const int32_t wanted = after.is_none() ? 0 : nb::cast<int32_t>(after);
  int32_t before = 0;
  check(swap(session.runtime(), after.is_none() ? nullptr : &wanted, &before));
  return before;
}

}  // namespace

void bind_autograd(nb::module_& module) {
  const nb::arg any;
  module.def("run_pass", run_pass, any, any, any, nb::arg().none(), any);
  module.def("set_requires_grad", [](nb::handle tensor, bool requires_grad) {
    Errand().finish(host->autograd->set_requires_grad(tensor_in(tensor), requires_grad ? 1 : 0));
  });
  module.def("report_read",
             [](nb::handle tensor) { check(host->autograd->report_read(tensor_in(tensor))); });
  module.def("made_by", [](nb::handle tensor) -> nb::object {
    const char* op = host->autograd->made_by(tensor_in(tensor));
    if (op == nullptr) return nb::none();
    return to_str(op);
  });
  module.def("get_grad", [](nb::handle tensor) {
    Tensor gradient = Tensor::adopt(host->autograd->get_grad(tensor_in(tensor)));
    return tensor_or_none(std::move(gradient), as_tensor(tensor.ptr()).session);
  });
  module.def(
      "set_grad",
      [](nb::handle tensor, nb::handle gradient) {
        oy_tensor* leaf = tensor_in(tensor);
        oy_tensor* replacement = tensor_or_null_in(gradient);
        run_released([&] { return host->autograd->set_grad(leaf, replacement); });
      },
      any, nb::arg().none());
  module.def(
      "swap_grad_mode",
      [](const Session& session, nb::handle after) {
        return swap_setting(host->autograd->grad_mode, session, after);
      },
      any, nb::arg().none());
  module.def(
      "swap_fallback_mode",
      [](const Session& session, nb::handle after) {
        return swap_setting(host->autograd->fallback_mode, session, after);
      },
      any, nb::arg().none());
}

}  // namespace opyard::python
