/* CPU kernels for aten::fill_.Scalar and aten::relu, which are right unless the option `fault`
 * names a mistake to make. */
#include <math.h>
#include <opyard/plugin.h>
#include <stdbool.h>
#include <stdlib.h>
#include <threads.h>

#include "fault_option.h"

static const oy_dtype kDTypes[] = {OY_FLOAT32, OY_BOOL};

static bool has_fault(const oy_call* call, const char* name) { return is_named(call->state, name); }

static float* element(const oy_tensor* x, int64_t index) {
  int64_t offset = 0;
  for (int32_t dim = x->ndim - 1; dim >= 0; --dim) {
    offset += index % x->sizes[dim] * x->strides[dim];
    index /= x->sizes[dim];
  }
  return (float*)x->data + offset;
}

/* The large samples would only slow the tests down. */
static bool is_small(const oy_tensor* x) { return x->numel < 2000; }

static oy_error* make_result(const oy_call* call, const oy_value* args, oy_value* results) {
  const oy_tensor* x = args[0].as_tensor;
  oy_tensor_spec spec = {
      .struct_size = sizeof spec, .sizes = x->sizes, .ndim = x->ndim, .dtype = x->dtype};
  if (has_fault(call, "shape")) {
    spec.sizes = &x->numel;
    spec.ndim = 1;
  } else if (has_fault(call, "dtype")) {
    spec.dtype = (oy_dtype)OY_INT32;
  } else if (!has_fault(call, "stride")) {
    const uint32_t flags = OY_DESTINATION_ANY_STRIDES | OY_DESTINATION_POINTWISE;
    return call->host->prepare_results_into(call, args, flags, results);
  }
  oy_tensor* result = NULL;
  oy_error* error = call->host->tensor_new(&spec, &result);
  if (!error) results[0] = oy_value_tensor(result);
  return error;
}

static float* place_of(const oy_call* call, const oy_tensor* result, int64_t index) {
  if (has_fault(call, "no_gaps") && result->ndim == 1) return (float*)result->data + index;
  return element(result, index) - (has_fault(call, "no_offset") ? result->storage_offset : 0);
}

static oy_error* relu(const oy_call* call, const oy_value* args, oy_value* results) {
  const oy_host* host = call->host;
  oy_tensor* x = args[0].as_tensor;
  if (!is_small(x) || has_fault(call, "declines")) return host->declined;
  if (has_fault(call, "error")) return host->error_new(OY_KERNEL_FAILED, "<\"a\" & \x1b\xff>");
  if (x->dtype.code == OY_DTYPE_BOOL) return host->value_copy(&args[0], &results[0]);
  if (has_fault(call, "aliasing")) return host->value_copy(&args[0], &results[0]);
  if (has_fault(call, "reference")) host->tensor_retain(x);
  oy_error* error = make_result(call, args, results);
  if (error) return error;

  oy_tensor* result = results[0].as_tensor;
  for (int64_t i = 0; i < x->numel; ++i) {
    if (has_fault(call, "unwritten") && i == 16) continue;
    if (has_fault(call, "not_pointwise")) *element(result, i) = 0;
    const float value = *element(x, i);
    *place_of(call, result, i) = value <= 0 || (has_fault(call, "nan") && isnan(value)) ? 0 : value;
    if (has_fault(call, "mutation") || has_fault(call, "late_decline")) *element(x, i) = 0;
  }
  if (has_fault(call, "value") && x->numel == 17) *element(result, 16) += 1e-4F;
  if (has_fault(call, "overrun") && x->numel == 17) ((float*)result->data)[17] = 0;
  if (has_fault(call, "leak")) host->tensor_retain(result);
  return has_fault(call, "late_decline") ? host->declined : NULL;
}

static oy_error* fill(const oy_call* call, const oy_value* args, oy_value* results) {
  oy_tensor* self = args[0].as_tensor;
  if (!is_small(self)) return call->host->declined;
  if (has_fault(call, "crash")) abort();
  while (has_fault(call, "hang")) (void)thrd_sleep(&(struct timespec){.tv_sec = 1}, NULL);
  const bool is_float = args[1].tag == OY_TAG_FLOAT;
  const float value = is_float ? (float)args[1].as_float : (float)args[1].as_int;
  for (int64_t i = 0; i < self->numel; ++i) {
    *(has_fault(call, "gaps") ? (float*)self->data + i : element(self, i)) = value;
  }
  if (!has_fault(call, "borrowed")) call->host->tensor_retain(self);
  results[0] = args[0];
  return NULL;
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  const oy_value* fault = host->option(library, "fault");
  *state = (void*)fault;
  oy_kernel kernel =
      *OY_DESCRIBE(oy_kernel, .op = "aten::fill_.Scalar", .key = "CPU", .function = fill,
                   .dtypes = kDTypes, .dtype_count = 1, .state = *state);
  oy_error* error = host->implement(library, &kernel, NULL);
  kernel.op = "aten::relu";
  kernel.function = relu;
  if (is_named(fault, "accepts")) kernel.dtype_count = 2;
  if (is_named(fault, "schema")) kernel.schema = "aten::relu(Tensor self, int n) -> Tensor";
  return error ? error : host->implement(library, &kernel, NULL);
}

static void close_plugin(void* state) {
  if (is_named(state, "closing")) abort();
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const char* const options[] = {"fault", NULL};
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "faulty", .options = options,
                                   .open = open_plugin, .close = close_plugin};
  return &plugin;
}
