/* A plugin that fuses a pattern: wherever a program adds two tensors and takes the relu of the sum,
 * it gets one kernel that passes over the memory once.
 *
 *   cc -shared -fPIC -I plugin_api/include plugins/examples/add_relu.c -o libadd_relu.so */
#include <opyard/pattern.h>

static const oy_dtype kFloat32[] = {OY_FLOAT32};

/* Whether `b` has the last dimensions of `a`, as a bias or a residual does. */
static int ends_like(const oy_tensor* a, const oy_tensor* b) {
  if (b->ndim > a->ndim) return 0;
  for (int32_t back = 1; back <= b->ndim; ++back) {
    if (a->sizes[a->ndim - back] != b->sizes[b->ndim - back]) return 0;
  }
  return 1;
}

static oy_error* add_relu_cpu(const oy_call* call, const oy_value* args, oy_value* results) {
  const oy_tensor* a = args[0].as_tensor;
  const oy_tensor* b = args[1].as_tensor;
  /* A plain number comes as a tensor of 64 bits. For what is declined, the pattern runs. */
  const int are_plain = (a->flags & b->flags & OY_TENSOR_CONTIGUOUS) &&
                        !((a->flags | b->flags) & OY_TENSOR_WRAPPED_NUMBER);
  if (!are_plain || !ends_like(a, b)) return call->host->declined;

  const oy_tensor_spec spec = {.struct_size = sizeof spec,
                               .sizes = a->sizes,
                               .ndim = a->ndim,
                               .dtype = a->dtype,
                               .device = a->device};
  oy_tensor* result = NULL;
  oy_error* error = call->host->tensor_new(&spec, &result);
  if (error) return error;
  for (int64_t start = 0; start < a->numel; start += b->numel) {
    for (int64_t i = 0; i < b->numel; ++i) {
      const float sum = ((const float*)a->data)[start + i] + ((const float*)b->data)[i];
      ((float*)result->data)[start + i] = sum < 0 ? 0 : sum;
    }
  }
  results[0] = oy_value_tensor(result);
  return NULL;
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  /* With no Meta kernel, the pattern also serves as the shape rule, and on every other backend. */
  oy_error* error = oy_bind_pattern_to_op(library, "demo::add_relu(Tensor a, Tensor b) -> Tensor",
                                          "aten::relu(aten::add.Tensor(a, b))");
  const oy_kernel* cpu =
      OY_DESCRIBE(oy_kernel, .op = "demo::add_relu", .key = "CPU", .function = add_relu_cpu,
                  .dtypes = kFloat32, .dtype_count = 1);
  return error ? error : host->implement(library, cpu, NULL);
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "add_relu", .version = "1.0",
                                   .open = open_plugin};
  return &plugin;
}
