/* The embedder's C API: link with -lopyard. Calls, tensors and registrations go through the
 * oy_host table, just as in a plugin, and the rules at the top of <opyard/plugin.h> hold here. */
#ifndef OPYARD_RUNTIME_H
#define OPYARD_RUNTIME_H

#include <opyard/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The release, such as "1.0.0". Never freed. */
OY_EXPORT const char* oy_version(void);

/* The table that plugins get too. Never freed. */
OY_EXPORT const oy_host* oy_host_table(void);

typedef struct oy_runtime_options {
  size_t struct_size;
  /* The manifest to read. With neither of these two: $OPYARD_MANIFEST, else the built-in one. */
  const char* manifest_path;
  /* The manifest itself. manifest_path then only says what paths in it are relative to; without
   * one, relative paths are errors. "" gives a runtime with no plugins. */
  const char* manifest_text;
  /* Replaces the log on stderr. It gets every level, on any thread, but one message at a time,
   * until the runtime's last plugin has closed. */
  void (*log)(void* context, oy_log_level level, const char* message);
  void* log_context;
  /* Asked for each enabled plugin that has no path and is neither bundled nor a drop-in: during
   * oy_runtime_new(), oy_runtime_reload() and oy_runtime_load_plugin(), on their thread. It gives
   * the file's path, valid until it is asked again, or NULL. */
  const char* (*find_plugin)(void* context, const char* name);
  void* find_context;
} oy_runtime_options;

/* Loads a deployment; `options` may be NULL. Fails if a plugin that is not optional fails.
 * The caller owns the runtime. Runtimes share no registrations and no thread state. */
OY_EXPORT oy_error* oy_runtime_new(const oy_runtime_options* options, oy_runtime** out);

/* Closes the runtime's libraries and plugins, and ends its operator handles. No call on it may be
 * running. Tensors may outlive it. Takes NULL too. */
OY_EXPORT void oy_runtime_free(oy_runtime* runtime);

/* The program's own root library, which the runtime owns. Kernels registered here stack on top of
 * those of plugins, newest first. */
OY_EXPORT oy_library* oy_runtime_library(oy_runtime* runtime);

/* ---- Changing the plugins of a running runtime ----------------------------------------------
 *
 * Each of the next four is one transaction: a call finds the old kernels or the new ones, never
 * none, and after a failure nothing has changed. Calls that are running finish in the old code.
 * Any thread may ask, also from inside a kernel; they take turns, and none waits for a call. Inside
 * another change, as in a plugin's open() or close(), and inside a log's sink, they fail.
 *
 * A plugin that is opened anew has new state, so tensors on the old one's device types can then
 * only be freed. */

/* Loads a plugin, in the place of any that has this name. `path` is its file, which may be relative
 * to the working directory, and `settings` the other keys of a [plugins.NAME] table, as TOML.
 * Either may be NULL for what the runtime already has for the name, or else for the default. It
 * fails if the plugin does not load, optional or not. */
OY_EXPORT oy_error* oy_runtime_load_plugin(oy_runtime* runtime, const char* name, const char* path,
                                           const char* settings);

/* Takes out all that the plugin registered. It closes after its last call, tensor and gradient
 * node, and stays listed, so that it can be loaded again by its name alone. */
OY_EXPORT oy_error* oy_runtime_unload_plugin(oy_runtime* runtime, const char* name);

/* Opens a loaded plugin anew, from the file that is at its path now. */
OY_EXPORT oy_error* oy_runtime_reload_plugin(oy_runtime* runtime, const char* name);

/* Makes the deployment that of a manifest, given as in oy_runtime_options. With both NULL it is the
 * runtime's last one, read again. Plugins whose file, options and cpu_fallback are the same stay
 * open. It fails if a plugin fails that is not optional, or that is loaded now. The program's own
 * registrations stay. */
OY_EXPORT oy_error* oy_runtime_reload(oy_runtime* runtime, const char* manifest_path,
                                      const char* manifest_text);

/* Closes the unloaded and replaced plugins whose last call has returned, as any registration or
 * change would too. Gives how many are still open, for a call, a tensor or a gradient node. */
OY_EXPORT size_t oy_runtime_collect(oy_runtime* runtime);

/* A field that does not apply is "". */
typedef struct oy_plugin_info {
  const char* name;
  const char* path;
  const char* version;
  const char* status; /* as in `opyard doctor`; one that was unloaded is "disabled" */
  const char* reason; /* why it is not loaded */
} oy_plugin_info;

/* Calls `visit` for each plugin that is listed, loaded or not, in order of their names. It borrows
 * `plugin`, and may call back into the runtime. */
OY_EXPORT oy_error* oy_runtime_plugins(oy_runtime* runtime,
                                       void (*visit)(void* context, const oy_plugin_info* plugin),
                                       void* context);

/* ---- Looking at a runtime ------------------------------------------------------------------- */

/* Calls `visit`, in order of their names, for the defined operators whose names start with
 * `prefix`. It may call back into the runtime. */
OY_EXPORT oy_error* oy_runtime_operators(oy_runtime* runtime, const char* prefix,
                                         void (*visit)(void* context, const oy_operator* op),
                                         void* context);

/* Gives what `opyard explain` prints for one overload, as an owned string. */
OY_EXPORT oy_error* oy_runtime_explain(oy_runtime* runtime, const char* op, oy_value* text);

/* The fields of a finding in `opyard audit --format json`. One that does not apply is "". */
typedef struct oy_finding {
  const char* kind;
  const char* severity; /* "error", "warning" or "note" */
  const char* op;
  const char* key;
  const char* plugin;
  const char* source;
  const char* message;
  const char* suggestion;
} oy_finding;

typedef struct oy_audit {
  const oy_finding* const* findings; /* the gravest first */
  size_t finding_count;
  const char* json; /* the same, as the command line prints it */
} oy_audit;

/* Audits the runtime as it stands, the program's own registrations included. The caller owns the
 * report, which does not depend on the runtime, and gives it to oy_audit_free(). */
OY_EXPORT oy_error* oy_runtime_audit(oy_runtime* runtime, const oy_audit** out);
OY_EXPORT void oy_audit_free(const oy_audit* audit); /* takes NULL too */

#ifdef __cplusplus
}
#endif

#endif
