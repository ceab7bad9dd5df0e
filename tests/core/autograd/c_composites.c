/* A kernel without a key, which comes by its factor in the way that an argument names. */
#include <opyard/plugin.h>
#include <string.h>

static int is(oy_value text, const char* word) {
  return text.count == strlen(word) && memcmp(text.as_string, word, text.count) == 0;
}

static oy_error* scale(const oy_call* call, const oy_value* args, oy_value* results) {
  const oy_tensor* x = args[0].as_tensor;
  const double first = *(const double*)x->data;
  oy_value factor = oy_value_float(0.5);
  if (is(args[1], "argument")) factor = args[2];
  if (is(args[1], "promised")) factor = oy_value_constant(1.0 / (double)x->numel);
  if (is(args[1], "element")) factor = oy_value_float(first);
  if (is(args[1], "changed")) factor.as_float = first;

  const int takes_default = is(args[1], "default");
  const oy_operator* op = NULL;
  oy_error* error = call->host->operator_find(call->op->runtime,
                                              takes_default ? "c::times" : "aten::mul.Scalar", &op);
  if (error) return error;
  return call->host->call(op, (oy_value[]){args[0], factor}, takes_default ? 1 : 2, results, 1);
}

static oy_error* times(const oy_call* call, const oy_value* args, oy_value* results) {
  const oy_operator* mul = NULL;
  oy_error* error = call->host->operator_find(call->op->runtime, "aten::mul.Scalar", &mul);
  return error ? error : call->host->call(mul, args, 2, results, 1);
}

static oy_error* add(oy_library* library, const char* schema, const char* name,
                     oy_kernel_fn function) {
  const oy_host* host = library->host;
  oy_error* error = host->define(library, OY_DESCRIBE(oy_definition, .schema = schema), NULL);
  if (error) return error;
  return host->implement(library, OY_DESCRIBE(oy_kernel, .op = name, .function = function), NULL);
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)host;
  (void)state;
  oy_error* error = add(library, "c::times(Tensor x, float by=1.0) -> Tensor", "c::times", times);
  if (error) return error;
  return add(library, "c::scale(Tensor x, str way, float by) -> Tensor", "c::scale", scale);
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "c", .version = "1.0",
                                   .open = open_plugin};
  return &plugin;
}
