/* Defines `count` operators in the namespace `name`, each with a CPU and a Meta kernel. */
#include <opyard/plugin.h>

static oy_error* nothing(const oy_call* call, const oy_value* args, oy_value* results) {
  (void)call, (void)args, (void)results;
  return NULL;
}

static oy_error* add_operator(const oy_host* host, oy_library* library, long long number) {
  char op[32];
  char schema[96];
  (void)snprintf(op, sizeof op, "op%lld", number);
  (void)snprintf(schema, sizeof schema, "%s(Tensor a, Tensor b) -> ()", op);
  oy_error* error = host->define(library, OY_DESCRIBE(oy_definition, .schema = schema), NULL);
  for (int on_meta = 0; !error && on_meta < 2; ++on_meta) {
    const char* key = on_meta ? "Meta" : "CPU";
    error = host->implement(
        library, OY_DESCRIBE(oy_kernel, .op = op, .key = key, .function = nothing), NULL);
  }
  return error;
}

static oy_error* open_plugin(const oy_host* host, oy_library* root, void** state) {
  (void)state;
  const oy_value* name = host->option(root, "name");
  char ns[32];
  (void)snprintf(ns, sizeof ns, "%.*s", (int)name->count, name->as_string);
  oy_library* library = NULL;
  oy_error* error = host->library_open(
      root, OY_DESCRIBE(oy_library_spec, .kind = OY_LIBRARY_DEF, .ns = ns), &library);
  for (long long left = host->option(root, "count")->as_int; !error && left > 0; --left) {
    error = add_operator(host, library, left);
  }
  return error;
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const char* const options[] = {"name", "count", NULL};
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "many", .options = options,
                                   .open = open_plugin};
  return &plugin;
}
