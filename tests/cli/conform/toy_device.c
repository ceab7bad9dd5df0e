/* A device in host memory, with the custom operator toy::twice and nothing else. The option `fault`
 * breaks it: "absent", "copy", "value", "overrun", "unwritten", "declines", "key" or "operator". */
#include <opyard/device.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "fault_option.h"

static const oy_dtype kFloat32[] = {OY_FLOAT32};

typedef struct toy {
  const oy_host* host;
  const oy_value* fault;
} toy;

static bool has_fault(const toy* self, const char* name) { return is_named(self->fault, name); }

static oy_error* start(void* self, int32_t* count) {
  *count = 1;
  return has_fault(self, "absent")
             ? ((toy*)self)->host->error_new(OY_NOT_FOUND, "no toy is plugged in")
             : NULL;
}

static oy_error* allocate(void* self, int32_t index, size_t bytes, void** block) {
  (void)index;
  *block = malloc(bytes);
  return *block ? NULL : ((toy*)self)->host->error_new(OY_OUT_OF_MEMORY, "out of memory");
}

static void release(void* self, int32_t index, void* block) {
  (void)self;
  (void)index;
  free(block);
}

static oy_error* copy(void* self, const oy_copy* job) {
  char* to = (char*)job->to + job->to_offset;
  memcpy(to, (const char*)job->from + job->from_offset, job->bytes);
  if (has_fault(self, "copy") && job->bytes > 4096) to[4096] = (char)0xFF;
  return NULL;
}

/* Serves the CPU and the device. */
static oy_error* twice(const oy_call* call, const oy_value* args, oy_value* results) {
  const oy_tensor* x = args[0].as_tensor;
  if (!(x->flags & OY_TENSOR_CONTIGUOUS) || has_fault(call->state, "declines"))
    return call->host->declined;
  const oy_tensor_spec spec = {.struct_size = sizeof spec,
                               .sizes = x->sizes,
                               .ndim = x->ndim,
                               .dtype = x->dtype,
                               .device = x->device,
                               .runtime = x->runtime};
  oy_tensor* result = NULL;
  oy_error* error = call->host->tensor_new(&spec, &result);
  if (error) return error;
  const bool on_toy = x->device.type != OY_DEVICE_CPU;
  const float factor = on_toy && has_fault(call->state, "value") ? 3 : 2;
  const int64_t count = on_toy && has_fault(call->state, "unwritten") ? x->numel - 1 : x->numel;
  float* out = result->data;
  for (int64_t i = 0; i < count; ++i) out[i] = factor * ((float*)x->data)[i];
  for (int64_t i = count; on_toy && has_fault(call->state, "overrun") && i % 4 != 0; ++i)
    out[i] = 0;
  results[0] = oy_value_tensor(result);
  return NULL;
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  toy* self = malloc(sizeof *self);
  if (!self) return host->error_new(OY_OUT_OF_MEMORY, "out of memory");
  *self = (toy){host, host->option(library, "fault")};
  const oy_device_driver driver = {.struct_size = sizeof driver,
                                   .self = self,
                                   .allocate = allocate,
                                   .release = release,
                                   .copy = copy,
                                   .start = start,
                                   .destroy = free};
  const oy_kernel* fallback =
      OY_DESCRIBE(oy_kernel, .key = "TOY", .function = host->devices->cpu_fallback);
  const oy_definition* definition =
      OY_DESCRIBE(oy_definition, .schema = "toy::twice(Tensor x) -> Tensor");
  oy_kernel kernel = *OY_DESCRIBE(oy_kernel, .op = "toy::twice", .key = "TOY", .function = twice,
                                  .state = self, .dtypes = kFloat32, .dtype_count = 1);
  if (has_fault(self, "key")) kernel.key = "TYO";
  if (has_fault(self, "operator")) kernel.op = "toy::twise";
  oy_error* error = host->add_device_type(
      library, OY_DESCRIBE(oy_device_type, .name = "toy", .driver = &driver), NULL);
  if (!error) error = host->fallback(library, fallback, NULL);
  if (!error) error = host->define(library, definition, NULL);
  if (!error) error = host->implement(library, &kernel, NULL);
  kernel.key = "CPU";
  return error ? error : host->implement(library, &kernel, NULL);
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const char* const options[] = {"fault", NULL};
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "toy", .options = options,
                                   .open = open_plugin};
  return &plugin;
}
