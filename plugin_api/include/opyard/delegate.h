/* Graph compilers as backends, since ABI 1.1. The rules at the top of <opyard/plugin.h> hold here.
 *
 * When a program is loaded, the host asks a delegate about each node, and groups the nodes that it
 * takes into parts. The delegate compiles each part once, and then runs it as one kernel.
 *
 * Every graph that a delegate sees is pure. No node writes, draws random numbers or has sizes that
 * depend on data. Every tensor stands for its elements in row-major order, so a view is only an
 * operator that rearranges them, and aten::as_strided counts places in that order. */
#ifndef OPYARD_DELEGATE_H
#define OPYARD_DELEGATE_H

#include <opyard/abstract.h>
#include <opyard/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Graphs: read-only, and valid until the function that was given one returns ----------- */

/* One call. Its values are those that a kernel would get and give, but for these differences:
 *  - A tensor is fake, unless it is a constant. A handle stands for the same variable everywhere.
 *  - A result that is a list of tensors has all of its items.
 *  - With OY_DELEGATE_SYMBOLIC, a size may be a symbol. One may also stand for a Scalar, or for a
 *    Tensor that is a plain number. */
typedef struct oy_node {
  const char* name;
  const oy_operator* op;
  const oy_schema* schema; /* it has the counts of the two lists below */
  const oy_value* arguments;
  const oy_value* results;
} oy_node;

enum {
  /* It is the same in every run, and is on cpu. Its tensor has its data in compile() and load(),
   * and may be kept with tensor_retain(). In select(), only a plain number surely has its data. */
  OY_VARIABLE_CONSTANT = 1
};

/* A tensor of a graph, or a symbol that a node has among its arguments. */
typedef struct oy_variable {
  /* The same in every load. A weight has its name in the model, in each part that reads it. */
  const char* name;
  oy_value value;          /* OY_TAG_TENSOR or OY_TAG_SYM_INT */
  uint32_t index;          /* its place in oy_graph.variables */
  uint32_t flags;          /* OY_VARIABLE_* */
  uint32_t use_count;      /* as an argument or an output; 0 if it need not be computed */
  const oy_node* producer; /* NULL for an input or a constant */
  /* With OY_DELEGATE_UPDATES_IN_PLACE: the input, such as a key/value cache, that has this content
   * after the run. Else NULL. */
  const struct oy_variable* updates;
} oy_variable;

typedef struct oy_graph {
  const oy_host* host;
  oy_runtime* runtime;
  const char* name;
  oy_device device;
  const oy_node* const* nodes; /* each comes after those whose results it reads */
  const oy_variable* const* variables;
  const oy_variable* const* inputs;  /* run()'s arguments: the tensors, and then the symbols */
  const oy_variable* const* outputs; /* run()'s results; they differ, and each has a producer */
  uint32_t node_count;
  uint32_t variable_count;
  uint32_t input_count;
  uint32_t output_count;
  /* For a tensor or a symbol in a node's values. NULL for any other value. */
  const oy_variable* (*variable_of)(const struct oy_graph* graph, oy_value value);
} oy_graph;

/* ---- What a vendor supplies --------------------------------------------------------------- */

enum {
  /* It compiles a part once for all sizes, and gets each symbol with its range. Without this flag,
   * the host has each set of sizes compiled when a run first brings it. */
  OY_DELEGATE_SYMBOLIC = 1,
  /* It is offered the nodes that write to a program's state, as their pure operators. run() may
   * write such an output into the input that it `updates`, and give that tensor as the result.
   * Without this flag, the host makes those writes between the parts. */
  OY_DELEGATE_UPDATES_IN_PLACE = 2,
  /* It takes constants with any strides, which saves the host a copy of a transposed weight. */
  OY_DELEGATE_STRIDED_CONSTANTS = 4
};

/* The host copies this table. Each function but destroy() may run on several threads at once. */
struct oy_delegate {
  size_t struct_size;
  const char* file;
  uint32_t line;
  uint32_t flags;     /* OY_DELEGATE_* */
  const char* name;   /* default: the plugin's; the host program must give one */
  const char* device; /* the type whose programs it serves; default: "cpu" */
  /* The host owns `self` from the moment that it is offered, even if registering fails. destroy()
   * is optional, and runs once, after the last part has been released. */
  void* self;
  void (*destroy)(void* self);

  /* Required: these four.
   *
   * Gives NULL to take the node, or an error whose message says why not. It starts no hardware,
   * and gives the same answer each time. If it refuses a composite, it is asked about the calls
   * inside, and takes the composite by taking them all. Inside a view is one aten::as_strided. A
   * refusal with the code OY_INVALID_ARGUMENT is final: the host does not look inside. */
  oy_error* (*select)(void* self, const oy_graph* graph, const oy_node* node);
  /* What it writes to `*compiled` belongs to the host until release(). */
  oy_error* (*compile)(void* self, const oy_graph* part, void** compiled);
  /* A kernel whose `state` is the compiled part. It gets contiguous tensors, and an int for each
   * symbol. Its results may have any strides, and prepare_results() makes contiguous ones. If it
   * fails or declines, the host runs the part's nodes itself, as far as the manifest allows. If the
   * part updates an input, which may be half written by then, an error ends the run instead. But
   * one with the code OY_NOT_IMPLEMENTED, like a decline, promises that nothing was written. */
  oy_kernel_fn run;
  void (*release)(void* self, void* compiled);

  /* Optional: text that changes whenever a saved blob might no longer fit, such as the versions of
   * the SDK and the chip. It stays valid until destroy(). The host itself watches the part, its
   * constants, and the plugin's file and options. */
  oy_error* (*identity)(void* self, oy_device device, const char** text);
  /* Optional: both or neither. A blob is a contiguous uint8 tensor on cpu. save() gives the caller
   * one reference. load() gets the bytes that save() gave for an equal part, and may retain them;
   * if it fails, the host calls compile(). */
  oy_error* (*save)(void* self, void* compiled, oy_tensor** blob);
  oy_error* (*load)(void* self, const oy_graph* part, oy_tensor* blob, void** compiled);
};

#ifndef __cplusplus
/* Gives an oy_error*. The fields follow by name, as in `.select = select, .compile = compile`. */
#define oy_add_delegate(library, ...) \
  (library)->host->add_delegate((library), OY_DESCRIBE(oy_delegate, __VA_ARGS__), NULL)
#endif

#ifdef __cplusplus
}
#endif

#endif
