/* A custom operator with a backward, in plain C.
 *
 *   cc -shared -fPIC -I plugin_api/include plugins/examples/cube.c -o libcube.so */
#include <opyard/custom_op.h>

/* Each function here has the handle of aten::mul.Tensor as its state. */
static oy_error* product(const oy_operator* mul, oy_value a, oy_value b, oy_value c,
                         oy_value* out) {
  oy_value ab;
  oy_error* error = mul->host->call(mul, (oy_value[]){a, b}, 2, &ab, 1);
  if (error) return error;
  error = mul->host->call(mul, (oy_value[]){ab, c}, 2, out, 1);
  mul->host->value_release(&ab);
  return error;
}

/* It reads no data itself, so it is its own abstract impl. */
static oy_error* cube(const oy_call* call, const oy_value* args, oy_value* results) {
  return product(call->state, args[0], args[0], args[0], &results[0]);
}

static oy_error* save_x(const oy_autograd_call* call, const oy_value* args, const oy_value* results,
                        oy_saved* saved) {
  (void)results;
  return call->host->value_copy(&args[0], &saved->value);
}

/* gradient * x * x * 3 */
static oy_error* cube_backward(const oy_autograd_call* call, const oy_saved* saved,
                               const oy_value* gradients) {
  const oy_host* host = call->host;
  const oy_operator* scale = NULL;
  oy_value third = oy_value_none();
  oy_value gradient = oy_value_none();
  oy_error* error = host->operator_find(call->op->runtime, "aten::mul.Scalar", &scale);
  if (!error) error = product(call->state, gradients[0], saved->value, saved->value, &third);
  if (!error) error = host->call(scale, (oy_value[]){third, oy_value_int(3)}, 2, &gradient, 1);
  if (!error) error = host->autograd->return_gradient(call, "x", &gradient);
  host->value_release(&third);
  host->value_release(&gradient);
  return error;
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  const oy_operator* mul = NULL;
  oy_error* error = host->operator_handle(library->runtime, "aten::mul.Tensor", &mul);
  if (error) return error;

  const char* name = "demo::cube";
  const oy_custom_op* op =
      OY_DESCRIBE(oy_custom_op, .name = name, .schema = "(Tensor x) -> Tensor");
  const oy_kernel* cpu =
      OY_DESCRIBE(oy_kernel, .op = name, .key = "cpu", .function = cube, .state = (void*)mul);
  const oy_kernel* abstract = OY_DESCRIBE(oy_kernel, .op = name, .function = cube,
                                          .state = (void*)mul, .flags = OY_KERNEL_SYMBOLIC);
  const oy_save_for_backward* save = OY_DESCRIBE(oy_save_for_backward, .op = name,
                                                 .function = save_x, .flags = OY_BACKWARD_SYMBOLIC);
  const oy_backward* backward = OY_DESCRIBE(oy_backward, .op = name, .function = cube_backward,
                                            .state = (void*)mul, .flags = OY_BACKWARD_SYMBOLIC);
  const oy_operator* defined = NULL;
  error = host->custom_ops->define(library, op, &defined);
  if (!error) error = host->custom_ops->impl(library, cpu, NULL);
  if (!error) error = host->custom_ops->impl_abstract(library, abstract, NULL);
  if (!error) error = host->custom_ops->impl_save_for_backward(library, save, NULL);
  if (!error) error = host->custom_ops->impl_backward(library, backward, NULL);
  return error;
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "cube", .version = "1.0",
                                   .open = open_plugin};
  return &plugin;
}
