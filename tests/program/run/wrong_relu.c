/* A relu that gives the absolute value, and declines a tensor of one row. */
#include <opyard/plugin.h>

static oy_error* relu(const oy_call* call, const oy_value* arguments, oy_value* results) {
  const oy_tensor* x = arguments[0].as_tensor;
  if (x->ndim < 2 || x->sizes[0] == 1) return call->host->declined;
  oy_error* error = call->host->prepare_results(call, arguments, results);
  if (error) return error;
  const float* from = x->data;
  float* to = results[0].as_tensor->data;
  for (int64_t i = 0; i < x->numel; ++i) to[i] = from[i] < 0 ? -from[i] : from[i];
  return NULL;
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  return host->implement(
      library, OY_DESCRIBE(oy_kernel, .op = "aten::relu", .key = "CPU", .function = relu), NULL);
}

OY_EXPORT const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "wrong_relu", .open = open_plugin};
  return &plugin;
}
