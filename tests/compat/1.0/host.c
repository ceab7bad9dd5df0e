/* A program as its embedder wrote it for 1.0: host PLUGIN. It prints what the plugin answers. */
#include <opyard/runtime.h>
#include <stdlib.h>

static const oy_host* host;
static oy_runtime* runtime;

static void must(oy_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", error->message);
  exit(1);
}

static const oy_operator* find(const char* name) {
  const oy_operator* op = NULL;
  must(host->operator_find(runtime, name, &op));
  return op;
}

/* Prints the code and the message, as far as the kernel wrote it. */
static void show_refusal(oy_error* error, int length) {
  if (error) printf("error %d: %.*s\n", error->code, length, error->message);
  host->error_free(error);
}

static void try_scale(int64_t stride) {
  float data[] = {1, 2, 3, 4};
  const int64_t size = 2;
  const oy_memory memory = {.struct_size = sizeof memory, .base = data, .bytes = sizeof data};
  const oy_tensor_spec spec = {.struct_size = sizeof spec,
                               .sizes = &size,
                               .strides = &stride,
                               .ndim = 1,
                               .dtype = OY_FLOAT32};
  oy_tensor* x = NULL;
  must(host->tensor_wrap(&spec, &memory, &x));
  const oy_value arguments[] = {oy_value_tensor(x), oy_value_float(1.5)};
  oy_value y = oy_value_none();
  show_refusal(host->call(find("kept::scale"), arguments, 2, &y, 1), 0);
  if (y.tag == OY_TAG_TENSOR) {
    printf("%g %g\n", ((float*)y.as_tensor->data)[0], ((float*)y.as_tensor->data)[1]);
  }
  host->value_release(&y);
  host->tensor_release(x);
}

static void try_total(uint32_t count) {
  static const char kLabel[] = "a label too long to be stored inline";
  const oy_value arguments[] = {oy_value_ints((int64_t[]){1, 2, 3}, count),
                                oy_value_string(kLabel, sizeof kLabel - 1)};
  const char* names[] = {"numbers", "label"};
  oy_value results[] = {oy_value_none(), oy_value_none()};
  show_refusal(host->call_named(find("kept::total"), arguments, names, 2, results, 2), 200);
  if (results[0].tag == OY_TAG_STRING) {
    printf("%.*s: %d\n", (int)results[0].count, results[0].as_string, (int)results[1].as_int);
  }
  host->value_release(&results[0]);
}

static void show_plugin(void* context, const oy_plugin_info* plugin) {
  (void)context;
  printf("%s %s %s\n", plugin->name, plugin->version, plugin->status);
}

int main(int argc, char** argv) {
  const oy_runtime_options options = {.struct_size = sizeof options, .manifest_text = ""};
  host = oy_host_table();
  must(oy_runtime_new(&options, &runtime));
  must(oy_runtime_load_plugin(runtime, "kept", argv[argc - 1], NULL));
  must(oy_runtime_plugins(runtime, show_plugin, NULL));
  try_scale(1);
  try_scale(2);
  try_total(3);
  must(oy_runtime_load_plugin(runtime, "kept", NULL, "options.start = 100"));
  try_total(3);
  try_total(0);

  const oy_audit* audit = NULL;
  must(oy_runtime_audit(runtime, &audit));
  for (size_t i = 0; i < audit->finding_count; ++i) {
    if (audit->findings[i]->severity[0] == 'e') puts(audit->findings[i]->message);
  }
  oy_audit_free(audit);
  must(oy_runtime_unload_plugin(runtime, "kept"));
  printf("%zu still open\n", oy_runtime_collect(runtime));
  oy_runtime_free(runtime);
  return 0;
}
