/* The kernels of the dispatch benchmarks: they do nothing, in a library of their own. */
#include <opyard/device.h>
#include <stdlib.h>

static oy_error* nothing(const oy_call* call, const oy_value* args, oy_value* results) {
  (void)call, (void)args, (void)results;
  return NULL;
}

static oy_error* pass_on(const oy_call* call, const oy_value* args, oy_value* results) {
  return call->host->redispatch(call, args, results);
}

static oy_error* only_prepare(const oy_call* call, const oy_value* args, oy_value* results) {
  return call->host->prepare_results(call, args, results);
}

static oy_error* like_first(const oy_call* call, const oy_value* args, oy_value* results) {
  const oy_tensor* first = args[0].as_tensor;
  const oy_tensor_spec spec = {
      sizeof spec,           .sizes = first->sizes,   .ndim = first->ndim,
      .dtype = first->dtype, .device = first->device, .runtime = first->runtime};
  oy_tensor* made = NULL;
  oy_error* error = call->host->tensor_new(&spec, &made);
  if (!error) results[0] = oy_value_tensor(made);
  return error;
}

static oy_error* allocate(void* host, int32_t index, size_t bytes, void** block) {
  (void)index;
  *block = malloc(bytes);
  return *block ? NULL : ((const oy_host*)host)->error_new(OY_OUT_OF_MEMORY, "malloc failed");
}

static void release(void* host, int32_t index, void* block) {
  (void)host, (void)index;
  free(block);
}

static oy_error* refuse_copy(void* host, const oy_copy* what) {
  (void)what;
  return ((const oy_host*)host)->error_new(OY_NOT_IMPLEMENTED, "no benchmark should copy");
}

static oy_error* add_device(const oy_host* host, oy_library* library) {
  const oy_device_driver driver = {sizeof driver, (void*)host, .allocate = allocate,
                                   .release = release, .copy = refuse_copy};
  const oy_dtype dtypes[] = {OY_FLOAT16, OY_FLOAT32};
  const oy_device_type* type = OY_DESCRIBE(oy_device_type, .name = "chip", .driver = &driver,
                                           .dtypes = dtypes, .dtype_count = 2);
  return host->add_device_type(library, type, NULL);
}

static oy_error* add_layer(const oy_host* host, oy_library* library) {
  const oy_layer* layer = OY_DESCRIBE(oy_layer, .name = "Trace", .flags = OY_LAYER_ALWAYS_ON);
  oy_error* error = host->add_layer(library, layer, NULL);
  const oy_kernel* fallback = OY_DESCRIBE(oy_kernel, .key = "Trace", .function = pass_on);
  return error ? error : host->fallback(library, fallback, NULL);
}

static const struct {
  const char* name;
  const char* schema;
  oy_kernel_fn kernel;
  oy_kernel_fn shape_rule;
} kOperators[] = {
    {"bench::empty", "bench::empty(Tensor a, Tensor b) -> ()", nothing, NULL},
    {"bench::ints", "bench::ints(Tensor a, Tensor b, int[] c) -> ()", nothing, NULL},
    {"bench::written", "bench::written(Tensor(a!) a, Tensor b) -> ()", nothing, NULL},
    {"bench::list", "bench::list(Tensor[] a) -> ()", nothing, NULL},
    {"bench::allocate", "bench::allocate(Tensor a, Tensor b) -> Tensor", like_first, NULL},
    {"bench::result", "bench::result(Tensor a, Tensor b) -> Tensor", only_prepare, like_first},
};

static oy_error* implement(oy_library* library, const char* op, const char* key, oy_kernel_fn run) {
  if (!run) return NULL;
  const oy_kernel* kernel = OY_DESCRIBE(oy_kernel, .op = op, .key = key, .function = run);
  return library->host->implement(library, kernel, NULL);
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  oy_error* error = add_device(host, library);
  if (!error && host->option(library, "layer")) error = add_layer(host, library);
  for (size_t i = 0; !error && i < sizeof kOperators / sizeof *kOperators; ++i) {
    const char* name = kOperators[i].name;
    error = host->define(library, OY_DESCRIBE(oy_definition, .schema = kOperators[i].schema), NULL);
    if (!error) error = implement(library, name, "CPU", kOperators[i].kernel);
    if (!error) error = implement(library, name, "chip", kOperators[i].kernel);
    if (!error) error = implement(library, name, "Meta", kOperators[i].shape_rule);
  }
  return error;
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const char* const options[] = {"layer", NULL};
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "empty", .options = options,
                                   .open = open_plugin};
  return &plugin;
}
