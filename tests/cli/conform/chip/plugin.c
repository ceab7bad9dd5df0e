/* The chip's device type, with a fallback and a layer of its own. */
#include <stdlib.h>
#include <string.h>

#include "chip.h"

static const oy_dtype kDTypes[] = {OY_FLOAT32, OY_FLOAT16, OY_INT64, OY_BOOL};

/* The host's fallback, which a vendor wraps to count or to log its calls. */
static oy_error* fall_back(const oy_call* call, const oy_value* arguments, oy_value* results) {
  const bool gives_up =
      has_fault(call->state, "empty_fallback") ||
      (has_fault(call->state, "one_empty_fallback") && strcmp(call->op->name, "aten::cumsum") == 0);
  const bool is_large = call->argument_count > 0 && arguments[0].tag == OY_TAG_TENSOR &&
                        arguments[0].as_tensor->numel > 1 << 20;
  if (gives_up || (is_large && has_fault(call->state, "small_fallback")))
    return call->host->prepare_results(call, arguments, results);
  return call->host->devices->cpu_fallback(call, arguments, results);
}

/* It passes on copies of the arguments, as a profiler that keeps them would. */
static oy_error* trace(const oy_call* call, const oy_value* arguments, oy_value* results) {
  oy_value kept[16];
  if (call->argument_count > 16) return call->host->redispatch(call, arguments, results);
  for (uint32_t i = 0; i < call->argument_count; ++i) {
    kept[i] = arguments[i];
    if (kept[i].tag == OY_TAG_FLOAT && has_fault(call->state, "layer_truncates")) {
      kept[i].as_float = (double)(int64_t)kept[i].as_float;
    }
    if (i == 6 && has_fault(call->state, "layer_drops_scale") &&
        strcmp(call->op->name, "aten::scaled_dot_product_attention") == 0) {
      kept[i].tag = OY_TAG_NONE;
    }
  }
  return call->host->redispatch(call, kept, results);
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  chip* self = calloc(1, sizeof *self);
  if (!self) return host->error_new(OY_OUT_OF_MEMORY, "out of memory");
  self->host = host;
  self->fault = host->option(library, "fault");
  pthread_mutex_init(&self->lock, NULL);
  const oy_value* streams = host->option(library, "streams");
  const oy_device_driver driver = chip_driver(self, streams && streams->as_int);
  const oy_device_type* type = OY_DESCRIBE(oy_device_type, .name = "chip", .driver = &driver,
                                           .dtypes = kDTypes, .dtype_count = 4);
  const oy_kernel* fallback =
      OY_DESCRIBE(oy_kernel, .key = "CHIP", .function = fall_back, .state = self);
  const oy_kernel* tracer =
      OY_DESCRIBE(oy_kernel, .key = "Trace", .function = trace, .state = self);
  oy_error* error = host->add_device_type(library, type, NULL);
  if (!error) error = host->fallback(library, fallback, NULL);
  if (!error) error = host->add_layer(library, OY_DESCRIBE(oy_layer, .name = "Trace"), NULL);
  if (!error) error = host->fallback(library, tracer, NULL);
  return error ? error : register_kernels(self, library);
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const char* const options[] = {"fault", "streams", NULL};
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "chip", .options = options,
                                   .open = open_plugin};
  return &plugin;
}
