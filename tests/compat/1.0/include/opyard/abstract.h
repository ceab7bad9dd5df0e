/* Fake tensors and symbolic sizes: the shapes that a computation would give, without its data.
 * The table is oy_host.abstract, and the rules at the top of <opyard/plugin.h> hold here too.
 *
 * A fake tensor reports a real device, which need not exist and is never started. Its calls go to
 * the Meta key, where a kernel makes results as it does for meta tensors; the host then turns them
 * into fake ones on the call's device. */
#ifndef OPYARD_ABSTRACT_H
#define OPYARD_ABSTRACT_H

#include <opyard/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Which shape environment a mode has. */
enum {
  OY_SHAPES_FIXED = 0,         /* none: every size is a plain number */
  OY_SHAPES_SYMBOLIC = 1,      /* one with symbols from symbol_new(); it forbids dynamic sizes */
  OY_SHAPES_DATA_DEPENDENT = 2 /* one that also allows new_dynamic_size() */
};

/* Owns symbols. It is reference-counted, and each of its tensors and owned values holds it. Threads
 * may share it. */
struct oy_fake_mode {
  const oy_host* host;
  oy_runtime* runtime;
  uint32_t shapes; /* OY_SHAPES_* */
};

#define OY_UNBOUNDED INT64_MAX

/* A size that is not a plain number, in simplified form. Valid for as long as its mode. Two that
 * simplify to the same expression are the same oy_sym_int. */
typedef struct oy_symbol {
  oy_fake_mode* mode;
  const char* text; /* "u0 + u1" */
  int64_t min;      /* -OY_UNBOUNDED if it has no lower bound */
  int64_t max;      /* inclusive; OY_UNBOUNDED if it has no upper bound */
} oy_symbol;

/* The numbers with this top byte, all below -2^62, stand for symbols. */
#define OY_SYMBOL_BYTE 0xBFU

/* NULL if `size` is a plain number. */
static inline const oy_symbol* oy_symbol_of(oy_sym_int size) {
  if ((uint64_t)size >> 56U != OY_SYMBOL_BYTE) return NULL;
  return (const oy_symbol*)(uintptr_t)((uint64_t)size << 8U >> 8U); /* NOLINT(performance-*) */
}

static inline oy_value oy_value_sym_int(oy_sym_int size) {
  return oy_value_tagged(oy_symbol_of(size) ? OY_TAG_SYM_INT : OY_TAG_INT, size);
}

static inline oy_value oy_value_sym_ints(const oy_sym_int* sizes, uint32_t count) {
  oy_value value = oy_value_ints(sizes, count);
  for (uint32_t i = 0; i < count; ++i) {
    if (oy_symbol_of(sizes[i])) value.tag = OY_TAG_SYM_INT_LIST;
  }
  return value;
}

/* Any tensor's sizes and strides, symbolic or not. */
static inline const oy_sym_int* oy_sym_sizes(const oy_tensor* tensor) {
  return tensor->symbolic ? tensor->symbolic->sizes : tensor->sizes;
}
static inline const oy_sym_int* oy_sym_strides(const oy_tensor* tensor) {
  return tensor->symbolic ? tensor->symbolic->strides : tensor->strides;
}

enum {
  OY_SYM_ADD = 0,
  OY_SYM_SUB = 1,
  OY_SYM_MUL = 2,
  OY_SYM_DIV = 3, /* rounds down, as Python's // does */
  OY_SYM_MOD = 4, /* has the divisor's sign */
  OY_SYM_MIN = 5,
  OY_SYM_MAX = 6
};

enum { OY_SYM_EQ = 0, OY_SYM_NE = 1, OY_SYM_LT = 2, OY_SYM_LE = 3, OY_SYM_GT = 4, OY_SYM_GE = 5 };

struct oy_abstract_api {
  size_t struct_size;

  /* Gives the caller one reference. Make its tensors with tensor_new() and spec.fake_mode. */
  oy_error* (*mode_new)(oy_runtime* runtime, uint32_t shapes, oy_fake_mode** out);
  void (*mode_retain)(oy_fake_mode* mode);  /* gives the caller one more */
  void (*mode_release)(oy_fake_mode* mode); /* gives one back; takes NULL too */
  /* Puts this thread in a mode, or with NULL in none, and gives the one before; both are borrowed.
   * In a mode every call is a fake one, those of factories too, and tensor_new() makes a fake
   * tensor if spec.runtime is set. A call with a fake argument is in its mode until it returns. */
  oy_error* (*mode_swap)(oy_runtime* runtime, oy_fake_mode* after, oy_fake_mode** before);

  /* A size of the caller's choosing, such as "batch", from `min` to `max` inclusive. Like every
   * symbol, it is borrowed from its mode. */
  oy_error* (*symbol_new)(oy_fake_mode* mode, const char* name, int64_t min, int64_t max,
                          oy_sym_int* out);

  /* From a kernel: the mode of its call, borrowed. It is NULL unless the kernel runs at the Meta
   * key, and an error if it runs there for plain meta tensors. */
  oy_error* (*context)(const oy_call* call, oy_fake_mode** out);
  /* From an abstract impl: a size that only the data could tell, named u0, u1, ... The bounds are
   * inclusive, and must be plain, non-negative and ordered. */
  oy_error* (*new_dynamic_size)(const oy_call* call, oy_sym_int min, oy_sym_int max,
                                oy_sym_int* out);

  /* These three take plain numbers too. `operation` is OY_SYM_ADD to OY_SYM_MAX. */
  oy_error* (*compute)(uint32_t operation, oy_sym_int a, oy_sym_int b, oy_sym_int* out);
  /* Gives 0 or 1, or OY_DATA_DEPENDENT with the expression if the ranges cannot decide. */
  oy_error* (*compare)(uint32_t relation, oy_sym_int a, oy_sym_int b, int* out);
  /* Gives 1 if the ranges prove the relation, and 0 if they refute it or cannot decide. */
  oy_error* (*prove)(uint32_t relation, oy_sym_int a, oy_sym_int b, int* out);
};

#ifdef __cplusplus
}
#endif

#endif
