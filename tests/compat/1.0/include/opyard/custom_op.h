/* Custom operators: a checked layer over define() and implement(). The table is
 * oy_host.custom_ops, and the rules at the top of <opyard/plugin.h> hold here too.
 *
 * The impl functions take any operator, custom or not. None overrides anything: where something
 * already serves the same purpose, it fails with that one's file and line. Each gives an id for
 * oy_host.release(), and owns its descriptor's `state` as implement() does.
 *
 * The operator must be defined, except in a plugin's open(), where a later plugin may define it. */
#ifndef OPYARD_CUSTOM_OP_H
#define OPYARD_CUSTOM_OP_H

#include <opyard/autograd.h>
#include <opyard/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The operator writes to no argument, returns no view, and returns something. */
typedef struct oy_custom_op {
  size_t struct_size;
  const char* file;
  uint32_t line;
  const char* name;        /* required: "demo::f", without an overload */
  const char* schema;      /* required: "(Tensor x) -> Tensor", with or without the name */
  const char* signature;   /* optional: types to check the schema against, as in oy_kernel */
  const char* const* tags; /* as in oy_definition */
} oy_custom_op;

enum {
  /* A gradient may have a shape that its argument broadcasts to, and the host sums it. */
  OY_BACKWARD_BROADCASTS = 1,
  /* Allows an operator that returns views, or writes to arguments and returns them. Its
   * save_for_backward sees those as they are after the call. */
  OY_BACKWARD_ALIASES = 2,
  OY_BACKWARD_SYMBOLIC = 4 /* it and its save_for_backward are as OY_KERNEL_SYMBOLIC says */
};

typedef struct oy_save_for_backward {
  size_t struct_size;
  const char* file;
  uint32_t line;
  uint32_t flags;      /* OY_BACKWARD_ALIASES, if the backward has it */
  const char* op;      /* required */
  oy_save_fn function; /* required */
  void* state;
  void (*destroy_state)(void* state); /* runs once the last graph that used it is gone */
} oy_save_for_backward;

typedef struct oy_backward {
  size_t struct_size;
  const char* file;
  uint32_t line;
  uint32_t flags;
  const char* op;          /* required */
  oy_backward_fn function; /* required */
  void* state;
  void (*destroy_state)(void* state); /* runs once the last graph that used it is gone */
  /* Optional: 0 or 1 for each result. By default every floating-point tensor is differentiable. */
  const uint8_t* output_differentiability;
  size_t output_count;
} oy_backward;

struct oy_custom_op_api {
  size_t struct_size;

  /* These three give the handle for calls. The first defines a custom operator, the second looks
   * one up, and the third looks up an operator of any kind. */
  oy_error* (*define)(oy_library* library, const oy_custom_op* op, const oy_operator** out);
  oy_error* (*find)(oy_library* library, const char* name, const oy_operator** out);
  oy_error* (*wrap)(oy_library* library, const char* name, const oy_operator** out);
  /* Releases all that the library's plugin, or the program, has registered for the operator
   * through this table, a custom definition included. It is an error if there is nothing. */
  oy_error* (*destroy)(oy_library* library, const char* name);

  /* kernel->key is a device type, such as "cpu". */
  oy_error* (*impl)(oy_library* library, const oy_kernel* kernel, oy_registration* id);
  /* For calls in which no tensor gives a device. kernel->key is NULL. */
  oy_error* (*impl_factory)(oy_library* library, const oy_kernel* kernel, oy_registration* id);
  /* For meta and fake tensors: it checks the arguments and returns results without data. It may
   * stand over a CompositeExplicitAutograd kernel. kernel->key is NULL. */
  oy_error* (*impl_abstract)(oy_library* library, const oy_kernel* kernel, oy_registration* id);
  /* An operator needs both of these or neither: with one, its calls fail. */
  oy_error* (*impl_save_for_backward)(oy_library* library, const oy_save_for_backward* save,
                                      oy_registration* id);
  oy_error* (*impl_backward)(oy_library* library, const oy_backward* backward, oy_registration* id);
};

#ifdef __cplusplus
}
#endif

#endif
