/* A plugin that puts the worst text it can think of wherever it may put text. */
#include <opyard/pattern.h>
#include <opyard/plugin.h>

#define RUDE                                                                                  \
  "\x1b]0;title\x07\xc2\x9b\x7f\xe2\x80\xae\xff\r\nFORGED </script><img src=x onerror=alert(" \
  "1)> '\" {0} [link](https://example.invalid)"

static oy_error* refuse(const oy_call* call, const oy_value* args, oy_value* results) {
  (void)args, (void)results;
  return call->host->error_new(OY_KERNEL_FAILED, RUDE);
}

static oy_error* answer(const oy_call* call, const oy_value* args, oy_value* results) {
  (void)args;
  const oy_value text = oy_value_string(RUDE, sizeof RUDE - 1);
  return call->host->value_copy(&text, &results[0]);
}

static oy_error* implement(oy_library* library, const char* op, oy_kernel_fn function) {
  const oy_kernel kernel = {sizeof kernel, .file = RUDE, .line = 7, .op = op, .function = function};
  return library->host->implement(library, &kernel, NULL);
}

static oy_error* define(oy_library* library, const char* schema) {
  const oy_definition definition = {sizeof definition, .file = RUDE, .line = 5, .schema = schema};
  return library->host->define(library, &definition, NULL);
}

static oy_error* open_rude(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  if (host->option(library, "fail")) return host->error_new(OY_PLUGIN_FAILED, RUDE);
  host->log(library, OY_LOG_WARNING, RUDE);
  oy_error* error = define(library, "rude::refuse(str s=\"</script><img src=x>\") -> int");
  if (!error) error = define(library, "rude::answer() -> str");
  if (!error) error = implement(library, "rude::refuse", refuse);
  if (!error) error = implement(library, "rude::answer", answer);
  if (!error) error = implement(library, "rude::undefined", refuse);
  if (error) return error;
  return oy_bind_pattern_to_op(library, "rude::fused() -> int",
                               "rude::refuse(\"\x1b[2J\xe2\x80\xae\xe2\x80\xac</script>\")");
}

OY_EXPORT const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  static const char* const kOptions[] = {"fail", NULL};
  static const oy_plugin kPlugin = {OY_PLUGIN_HEADER, .name = "rude", .version = RUDE,
                                    .options = kOptions, .open = open_rude};
  return host_abi_major == OY_ABI_MAJOR ? &kPlugin : NULL;
}
