/* Fused operators, and the dialects of a program. The table is oy_host.patterns, and the rules at
 * the top of <opyard/plugin.h> hold here too.
 *
 * A pattern is text, written as `opyard lower` prints a program:
 *
 *   y = aten::add.Tensor(a, b, alpha=alpha)
 *   return aten::relu(y)
 *
 * Its free names are the arguments of the operator that it is bound to. Calls may nest, `;` ends a
 * line too, and `values, _ = ...` takes several results. The last `return` may be left out.
 *
 * A fused kernel gives the pattern's values, in whatever strides suit it. */
#ifndef OPYARD_PATTERN_H
#define OPYARD_PATTERN_H

#include <opyard/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct oy_pattern {
  size_t struct_size;
  const char* file;
  uint32_t line;
  /* Required: a schema, which defines the operator, or the name of one that is or will be defined.
   * An operator may have several patterns, which all mean the same. */
  const char* op;
  const char* pattern; /* required */
  /* Optional, in the same language: what a program gets in place of a call of the operator, as in
   * "acme::packed_mm(x, acme::pack(weight))". Its calls on constants run once, when the program is
   * loaded. If one of those declines, the program keeps what it had. */
  const char* replacement;
  /* Optional, and ended by NULL: arguments that must be constants or weights for it to match. */
  const char* const* constants;
} oy_pattern;

typedef int32_t oy_dialect;
enum {
  OY_DIALECT_ATEN = 0,     /* every operator */
  OY_DIALECT_EDGE = 1,     /* those that write to no argument */
  OY_DIALECT_BACKEND = 2,  /* those of a namespace in which a pattern is bound */
  OY_DIALECT_EXECUTION = 3 /* out-variants, and operators that have none */
};

struct oy_pattern_api {
  size_t struct_size;

  /* Unless the operator has a Meta or Composite kernel, its first pattern also serves as its
   * CompositeImplicitAutograd kernel. Releasing `id` undoes the definition too, if it made one. */
  oy_error* (*bind_pattern_to_op)(oy_library* library, const oy_pattern* pattern,
                                  oy_registration* id);
  /* As oy_host.operator_find(), for an operator that must belong to the dialect. */
  oy_error* (*dialect_find)(oy_runtime* runtime, oy_dialect dialect, const char* name,
                            const oy_operator** out);
  /* The operator's first pattern as an owned string, or None if it has none. */
  oy_error* (*equivalent)(const oy_operator* op, oy_value* out);
};

#ifndef __cplusplus
/* The plain case, which gives an oy_error*. More fields may follow, as in `.replacement = ...`. */
#define oy_bind_pattern_to_op(library, schema_or_name, ...) \
  (library)->host->patterns->bind_pattern_to_op(            \
      (library), OY_DESCRIBE(oy_pattern, .op = (schema_or_name), .pattern = __VA_ARGS__), NULL)
#endif

#ifdef __cplusplus
}
#endif

#endif
