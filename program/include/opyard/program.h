/* Runs the programs that PyTorch's torch.export.save() writes. Link with -lopyard. The rules at the
 * top of <opyard/plugin.h> hold here too. */
#ifndef OPYARD_PROGRAM_H
#define OPYARD_PROGRAM_H

#include <opyard/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One input or output of a program. An int that does not fit 64 bits, in either direction, is a
 * string of its digits. */
typedef struct oy_program_value {
  /* For an input, the argument's own name, or as in the graph if it lies inside an argument. For an
   * output, "output0", "output1", ... */
  const char* name;
  /* Its place in the model's Python arguments or result: "x", "cache['k'][0]", "pair.first"; "",
   * "['logits']". */
  const char* path;
  oy_tag tag; /* OY_TAG_TENSOR for most. The next three are for a tensor. */
  oy_dtype dtype;
  int32_t ndim;
  const int64_t* sizes; /* -1 for one that can vary */
  /* NULL, unless the export fixed the value. Such an input may be left out. */
  const oy_value* constant;
  /* OY_PARAMETER_WRITTEN for an input that a run writes to. Since 1.1, OY_PARAMETER_KEYWORD_ONLY
   * for one that the export got by keyword. */
  uint32_t flags;
} oy_program_value;

/* A graph and its weights, ready for one device. It never changes, so threads may share it. It owns
 * what it points to. */
typedef struct oy_program {
  oy_device device;
  const oy_program_value* const* inputs;
  size_t input_count;
  const oy_program_value* const* outputs;
  size_t output_count;
  /* Since 1.1. For a binding that rebuilds the model's containers: a JSON object with the file's
   * "in_spec" and "out_spec", whose leaves are the inputs and outputs, its "forward_arg_names" and
   * its "treespec_namedtuple_fields". Any of them may be null or absent. */
  const char* call_structure;
} oy_program;

/* Since 1.1. A load or a run calls this on its own thread between steps, so it should be as quick
 * as reading a flag. If it gives anything but 0, the work ends with OY_CANCELLED. */
typedef int (*oy_should_stop)(void* context);

enum {
  OY_PROGRAM_NO_OPTIMIZE = 1, /* run the nodes as exported: no folding, no fusion and no arena */
  /* Since 1.1. Maps the weights and leaves their checksums untested, so that processes share them.
   * While the program or an instance of it lives, the file may be removed or replaced by renaming,
   * but not written to. */
  OY_PROGRAM_MAP_WEIGHTS = 2
};

typedef struct oy_program_options {
  size_t struct_size;
  oy_device device; /* takes the place of the export's; by default cpu */
  uint64_t flags;
  oy_should_stop should_stop; /* since 1.1; optional */
  void* stop_context;
} oy_program_options;

/* The caller owns the program, which cannot run once the runtime is freed. `options` may be NULL.
 * The program owns its weights, so the file may change afterwards. A file that is damaged,
 * inconsistent or too new gives OY_IO_ERROR, and one OY_NOT_IMPLEMENTED lists all the operators
 * that are missing. */
OY_EXPORT oy_error* oy_program_load(oy_runtime* runtime, const char* path,
                                    const oy_program_options* options, const oy_program** out);
/* Since 1.1. The same for such a file's bytes, which the caller may free once this has returned.
 * Their weights cannot be mapped. */
OY_EXPORT oy_error* oy_program_load_bytes(oy_runtime* runtime, const void* bytes, size_t size,
                                          const oy_program_options* options,
                                          const oy_program** out);
OY_EXPORT void oy_program_free(const oy_program* program); /* takes NULL too */

/* Shares a program's weights, and owns the buffers that its runs write to, such as a cache. It may
 * outlive the program's handle. If it has such buffers, a run during another gives OY_CONFLICT. */
typedef struct oy_instance oy_instance;

/* The caller owns the instance. */
OY_EXPORT oy_error* oy_instance_new(const oy_program* program, oy_instance** out);
OY_EXPORT void oy_instance_free(oy_instance* instance); /* takes NULL too */

enum {
  /* Since 1.1. Inputs that go by position follow oy_program.inputs, those of keywords too. Without
   * this, a program that has several keywords takes them only by name: it lists them in the order
   * of the export's call, which need not be that of the model's parameters. */
  OY_RUN_IN_LISTED_ORDER = 1
};

typedef struct oy_run_options {
  size_t struct_size;
  /* Optional: for each input given, its name or path, or NULL if it goes by position. */
  const char* const* input_names;
  uint64_t flags;             /* since 1.1 */
  oy_should_stop should_stop; /* since 1.1; optional, and asked before each node */
  void* stop_context;
} oy_run_options;

/* Checks the inputs against the export's dtypes and sizes, and runs; `options` may be NULL. The
 * inputs may be on any device, and one that the program writes to is written. The caller owns the
 * outputs, which are on the program's device. No gradient is recorded. After a run has failed or
 * been cancelled, the instance runs again, but its buffers may be written in part. */
OY_EXPORT oy_error* oy_instance_run(oy_instance* instance, const oy_run_options* options,
                                    const oy_value* inputs, size_t input_count, oy_value* outputs,
                                    size_t output_count);

#ifdef __cplusplus
}
#endif

#endif
