#include "python/src/autograd.hpp"
#include "python/src/constants.hpp"
#include "python/src/delegate.hpp"
#include "python/src/devices.hpp"
#include "python/src/kernel.hpp"
#include "python/src/library.hpp"
#include "python/src/ops.hpp"
#include "python/src/patterns.hpp"
#include "python/src/pickling.hpp"
#include "python/src/plugins.hpp"
#include "python/src/program.hpp"
#include "python/src/symbols.hpp"
#include "python/src/tensor.hpp"
#include "python/src/torch/guard.hpp"
#include "python/src/torch/kernel.hpp"
#include "python/src/torch/tensors.hpp"

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature
  using namespace opyard::python;
  // The default runtime, and kernels that are still registered, live to the end on purpose.
  nb::set_leak_warnings(false);
  module.attr("version") = oy_version();
  bind_errors();
  bind_constants(module);
  bind_session(module);
  bind_plugins(module);
  bind_devices(module);
  bind_tensor(module);
  bind_pickling(module);
  bind_ops(module);
  bind_library(module);
  bind_symbols(module);
  bind_autograd(module);
  bind_patterns(module);
  bind_program(module);
  bind_delegate(module);
  torch::bind_tensors(module);
  torch::bind_kernel(module);
  torch::bind_guard(module);
  // atexit frees its handlers' arguments once all handlers have run, which may still call kernels.
  const nb::capsule last(host, [](void*) noexcept { Callback::drop_all_functions(); });
  helper("atexit", "register")(nb::cpp_function([](nb::handle) { prepare_for_exit(); }), last);
  Py_AtExit([] {
    Session::close_all_at_exit();
    guard_static_objects();
  });
}
