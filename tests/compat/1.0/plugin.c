/* A plugin as its vendor wrote it for 1.0. It uses each of the host's tables. */
#include <opyard/abstract.h>
#include <opyard/custom_op.h>
#include <opyard/device.h>
#include <opyard/pattern.h>
#include <stdlib.h>
#include <string.h>

static const oy_dtype kFloat32[] = {OY_FLOAT32};

/* ---- kept::scale, which every language's plugin has ----------------------------------------- */

static oy_error* scale_shape(const oy_call* call, const oy_value* args, oy_value* results) {
  const oy_tensor* x = args[0].as_tensor;
  const oy_tensor_spec spec = {.struct_size = sizeof spec,
                               .sizes = oy_sym_sizes(x),
                               .ndim = x->ndim,
                               .dtype = x->dtype,
                               .device = x->device,
                               .flags = x->symbolic ? OY_TENSOR_SYMBOLIC : 0};
  results[0] = oy_value_tagged(OY_TAG_UNSET, 0);
  oy_error* error = call->host->tensor_new(&spec, &results[0].as_tensor);
  if (!error) results[0].tag = OY_TAG_TENSOR;
  return error;
}

static oy_error* scale(const oy_call* call, const oy_value* args, oy_value* results) {
  const oy_tensor* x = args[0].as_tensor;
  if (!(x->flags & OY_TENSOR_CONTIGUOUS)) return call->host->declined;
  oy_error* error = call->host->prepare_results(call, args, results);
  for (int64_t i = 0; !error && i < x->numel; ++i) {
    ((float*)results[0].as_tensor->data)[i] = ((float*)x->data)[i] * (float)args[1].as_float;
  }
  return error;
}

static oy_error* save_factor(const oy_autograd_call* call, const oy_value* args,
                             const oy_value* results, oy_saved* saved) {
  (void)results;
  return call->host->value_copy(&args[1], &saved->value);
}

static oy_error* scale_backward(const oy_autograd_call* call, const oy_saved* saved,
                                const oy_value* gradients) {
  const oy_operator* mul = NULL;
  oy_value slope = oy_value_none();
  oy_error* error = call->host->operator_find(call->op->runtime, "aten::mul.Scalar", &mul);
  if (!error) error = call->host->call(mul, (oy_value[]){gradients[0], saved->value}, 2, &slope, 1);
  if (!error) error = call->host->autograd->return_gradient(call, "x", &slope);
  call->host->value_release(&slope);
  return error;
}

static oy_error* add_scale(const oy_host* host, oy_library* library) {
  const char* name = "kept::scale";
  const oy_custom_op_api* custom = host->custom_ops;
  const oy_custom_op* definition =
      OY_DESCRIBE(oy_custom_op, .name = name, .schema = "(Tensor x, float by) -> Tensor");
  const oy_kernel* cpu = OY_DESCRIBE(oy_kernel, .op = name, .key = "cpu", .function = scale,
                                     .dtypes = kFloat32, .dtype_count = 1);
  const oy_kernel* shape =
      OY_DESCRIBE(oy_kernel, .op = name, .function = scale_shape, .flags = OY_KERNEL_SYMBOLIC);
  const oy_save_for_backward* save =
      OY_DESCRIBE(oy_save_for_backward, .op = name, .function = save_factor);
  const oy_backward* backward = OY_DESCRIBE(oy_backward, .op = name, .function = scale_backward);

  const oy_operator* op = NULL;
  oy_error* error = custom->define(library, definition, &op);
  if (!error) error = custom->impl(library, cpu, NULL);
  if (!error) error = custom->impl_abstract(library, shape, NULL);
  if (!error) error = custom->impl_save_for_backward(library, save, NULL);
  return error ? error : custom->impl_backward(library, backward, NULL);
}

/* ---- kept::total, which every language's plugin has too ------------------------------------- */

static oy_error* total(const oy_call* call, const oy_value* args, oy_value* results) {
  if (args[1].count == 0) {
    return oy_error_printf(call->host, OY_INVALID_ARGUMENT, "%.*s is empty", (int)args[0].count,
                           args[0].as_string);
  }
  results[1] = oy_value_int(*(const int64_t*)call->state);
  for (uint32_t i = 0; i < args[1].count; ++i) results[1].as_int += args[1].as_ints[i];
  return call->host->value_copy(&args[0], &results[0]);
}

static oy_error* add_total(const oy_host* host, oy_library* library) {
  const char* schema = "kept::total(str label, int[] numbers) -> (str, int)";
  oy_error* error = host->define(library, OY_DESCRIBE(oy_definition, .schema = schema), NULL);
  if (error) return error;
  int64_t* start = malloc(sizeof *start);
  if (!start) return host->error_new(OY_OUT_OF_MEMORY, "no room for the state");
  const oy_value* option = host->option(library, "start");
  *start = option ? option->as_int : 0;
  return host->implement(library,
                         OY_DESCRIBE(oy_kernel, .op = "kept::total", .function = total,
                                     .schema = schema, .state = start, .destroy_state = free),
                         NULL);
}

/* ---- A device, a layer and a pattern -------------------------------------------------------- */

static oy_error* take_block(void* host, int32_t index, size_t bytes, void** block) {
  (void)index;
  *block = calloc(1, bytes);
  return *block ? NULL : ((const oy_host*)host)->error_new(OY_OUT_OF_MEMORY, "the vault is full");
}

static void give_block(void* host, int32_t index, void* block) {
  (void)host, (void)index;
  free(block);
}

static oy_error* move_bytes(void* host, const oy_copy* copy) {
  (void)host;
  memcpy((char*)copy->to + copy->to_offset, (char*)copy->from + copy->from_offset, copy->bytes);
  return NULL;
}

static oy_error* add_vault(const oy_host* host, oy_library* library) {
  const oy_device_driver driver = {.struct_size = sizeof driver,
                                   .self = (void*)host,
                                   .flags = OY_DRIVER_OPAQUE_BLOCKS,
                                   .allocate = take_block,
                                   .release = give_block,
                                   .copy = move_bytes};
  const oy_device_type* type = OY_DESCRIBE(oy_device_type, .name = "vault", .driver = &driver);
  const oy_kernel* on_cpu =
      OY_DESCRIBE(oy_kernel, .key = "vault", .function = host->devices->cpu_fallback);
  oy_error* error = host->add_device_type(library, type, NULL);
  return error ? error : host->fallback(library, on_cpu, NULL);
}

static oy_error* open_kept(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  const oy_layer* layer = OY_DESCRIBE(oy_layer, .name = "Kept", .flags = OY_LAYER_ALWAYS_ON);
  const oy_kernel* pass_on =
      OY_DESCRIBE(oy_kernel, .op = "kept::total", .key = "Kept", .function = host->redispatch);
  oy_error* error = add_scale(host, library);
  if (!error) error = add_total(host, library);
  if (!error) error = add_vault(host, library);
  if (!error) error = host->add_layer(library, layer, NULL);
  if (!error) error = host->implement(library, pass_on, NULL);
  if (error) return error;
  return oy_bind_pattern_to_op(library, "kept::relu_of_neg(Tensor x) -> Tensor",
                               "aten::relu(aten::neg(x))");
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  static const char* const kOptions[] = {"start", NULL};
  static const oy_plugin kPlugin = {OY_PLUGIN_HEADER,  .name = "kept",
                                    .version = "1.0",  .options = kOptions,
                                    .open = open_kept, .flags = OY_PLUGIN_MAY_UNMAP};
  return host_abi_major == OY_ABI_MAJOR ? &kPlugin : NULL;
}
