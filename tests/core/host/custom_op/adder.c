/* Loaded under several names, it shows how custom operators meet between plugins. Its options say
 * which part it plays for demo::f. */
#include <opyard/custom_op.h>

static oy_error* same(const oy_call* call, const oy_value* args, oy_value* results) {
  return call->host->value_copy(&args[0], &results[0]);
}

static oy_error* save(const oy_autograd_call* call, const oy_value* args, const oy_value* results,
                      oy_saved* saved) {
  (void)args, (void)results;
  saved->extra = call->state;
  return NULL;
}

static oy_error* pass_on(const oy_autograd_call* call, const oy_saved* saved,
                         const oy_value* grads) {
  call->host->log(saved->extra, OY_LOG_WARNING, "backward ran");
  return call->host->autograd->return_gradient(call, "x", &grads[0]);
}

static oy_error* add_gradients(const oy_custom_op_api* ops, oy_library* library) {
  oy_error* error = ops->impl_save_for_backward(
      library,
      OY_DESCRIBE(oy_save_for_backward, .op = "demo::f", .function = save, .state = library), NULL);
  const oy_backward* backward = OY_DESCRIBE(oy_backward, .op = "demo::f", .function = pass_on);
  return error ? error : ops->impl_backward(library, backward, NULL);
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  const oy_custom_op_api* ops = host->custom_ops;
  const oy_operator* op = NULL;
  oy_error* error = NULL;
  if (host->option(library, "custom")) {
    const char* schema = "(Tensor x) -> Tensor";
    error =
        ops->define(library, OY_DESCRIBE(oy_custom_op, .name = "demo::f", .schema = schema), NULL);
    if (!error) error = ops->find(library, "demo::f", &op);
  }
  if (!error && host->option(library, "view")) {
    const char* schema = "demo::f(Tensor(a) x) -> Tensor(a)";
    error = host->define(library, OY_DESCRIBE(oy_definition, .schema = schema), NULL);
  }
  if (!error && host->option(library, "impl")) {
    const oy_kernel* kernel =
        OY_DESCRIBE(oy_kernel, .op = "demo::f", .key = "cpu", .function = same);
    error = ops->wrap(library, "demo::f", &op);
    if (!error) error = ops->impl(library, kernel, NULL);
  }
  return !error && host->option(library, "gradients") ? add_gradients(ops, library) : error;
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const char* const options[] = {"custom", "view", "impl", "gradients", NULL};
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "adder", .options = options,
                                   .open = open_plugin};
  return &plugin;
}
