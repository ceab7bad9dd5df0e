/* The opyard plugin ABI: C11, no dependencies, nothing to link.
 *
 * A plugin exports oy_plugin_query() and reaches the runtime through the oy_host table. An
 * embedder gets the same table from <opyard/runtime.h>.
 *
 * Unless a declaration says otherwise:
 *  - A function that returns oy_error* gives NULL on success. On failure the caller owns the
 *    error, and out-parameters are left alone.
 *  - Pointers passed in are borrowed until the function returns. Text is UTF-8.
 *  - Any thread may call any function, also from inside a kernel.
 *  - Threads may share a tensor. Writing to it or resizing it must not overlap with its other uses.
 *  - A thread is not cancelled, and does not exit, while it is in a call.
 *  - Structs only grow at the end. Zero is the default of every field that may be left out. Of
 *    those without a `struct_size`, the ones that only the host makes grow with its abi_minor, and
 *    the others never do. */
#ifndef OPYARD_PLUGIN_H
#define OPYARD_PLUGIN_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OY_ABI_MAJOR 1
#define OY_ABI_MINOR 1

/* The oldest host that a plugin asks for. Define a lower one first to run on older hosts too. */
#ifndef OY_MIN_ABI_MINOR
#define OY_MIN_ABI_MINOR OY_ABI_MINOR
#endif

#define OY_EXPORT __attribute__((visibility("default")))

/* Whether the other side's struct is long enough to hold `field`. */
#define OY_HAS_FIELD(type, pointer, field) \
  ((pointer)->struct_size >= offsetof(type, field) + sizeof((pointer)->field))

typedef struct oy_host oy_host;
typedef struct oy_library oy_library;
typedef struct oy_runtime oy_runtime;

/* Declared in <opyard/device.h>. */
typedef struct oy_device_api oy_device_api;
typedef struct oy_device_driver oy_device_driver;
typedef struct oy_layout oy_layout;

/* Declared in <opyard/abstract.h>, <opyard/autograd.h> and <opyard/custom_op.h>. */
typedef struct oy_abstract_api oy_abstract_api;
typedef struct oy_fake_mode oy_fake_mode;
typedef struct oy_autograd_api oy_autograd_api;
typedef struct oy_custom_op_api oy_custom_op_api;

/* Declared in <opyard/pattern.h>. */
typedef struct oy_pattern_api oy_pattern_api;

/* Declared in <opyard/delegate.h>. */
typedef struct oy_delegate oy_delegate;

/* ---- Errors ------------------------------------------------------------------------------- */

typedef int32_t oy_code;
enum {
  OY_INVALID_ARGUMENT = 1, /* a value, shape or piece of text is wrong */
  OY_TYPE_MISMATCH = 2,    /* arguments do not fit the schema, or a dtype is wrong */
  OY_OUT_OF_RANGE = 3,     /* an index or a dimension */
  OY_NOT_FOUND = 4,        /* an operator, key, device type or file */
  OY_NOT_IMPLEMENTED = 5,  /* no kernel takes this call */
  OY_CONFLICT = 6,         /* someone else holds the name */
  OY_LIMIT_EXCEEDED = 7,
  OY_OUT_OF_MEMORY = 8,
  OY_BAD_MANIFEST = 9,
  OY_PLUGIN_FAILED = 10, /* it did not load, or it broke the rules of this header */
  OY_KERNEL_FAILED = 11, /* any other failure inside a kernel */
  OY_IO_ERROR = 12,
  OY_INTERNAL = 13,
  OY_DATA_DEPENDENT = 14,  /* the answer depends on data, or on a symbolic size */
  OY_GRADIENT_FAILED = 15, /* a gradient cannot be computed, or would be wrong */
  OY_CANCELLED = 16        /* the caller asked for the work to stop */
};

/* Made by the host, read by anyone, and given back with error_free() or by returning it. */
typedef struct oy_error {
  const oy_host* host;
  const char* message; /* valid until the error is freed or gains context */
  oy_code code;
} oy_error;

/* ---- Tensors ------------------------------------------------------------------------------ */

/* An element type, laid out and numbered as in DLPack. */
typedef struct oy_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} oy_dtype;

enum {
  OY_DTYPE_INT = 0,
  OY_DTYPE_UINT = 1,
  OY_DTYPE_FLOAT = 2,
  OY_DTYPE_BFLOAT = 4,
  OY_DTYPE_COMPLEX = 5,
  OY_DTYPE_BOOL = 6
};

/* Initialisers, as in `const oy_dtype takes[] = {OY_FLOAT32, OY_FLOAT64};`. */
#define OY_BOOL {OY_DTYPE_BOOL, 8, 1}
#define OY_UINT8 {OY_DTYPE_UINT, 8, 1}
#define OY_INT8 {OY_DTYPE_INT, 8, 1}
#define OY_INT16 {OY_DTYPE_INT, 16, 1}
#define OY_INT32 {OY_DTYPE_INT, 32, 1}
#define OY_INT64 {OY_DTYPE_INT, 64, 1}
#define OY_FLOAT16 {OY_DTYPE_FLOAT, 16, 1}
#define OY_BFLOAT16 {OY_DTYPE_BFLOAT, 16, 1}
#define OY_FLOAT32 {OY_DTYPE_FLOAT, 32, 1}
#define OY_FLOAT64 {OY_DTYPE_FLOAT, 64, 1}

static inline int oy_dtype_equal(oy_dtype a, oy_dtype b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

/* `type` stands for a name such as "npu", the same in every runtime of the process. Numbers other
 * than these three come from device_parse() and differ between runs. */
typedef struct oy_device {
  int32_t type;
  int32_t index;
} oy_device;

enum { OY_DEVICE_CPU = 0, OY_DEVICE_META = 1, OY_DEVICE_CUDA = 2 };

/* The memory that a tensor and its views share. Equal pointers mean the same storage. */
typedef struct oy_storage {
  /* NULL on meta. On an added device it is the driver's handle if blocks are opaque, and else an
   * address in one of the driver's blocks. */
  void* base;
  size_t bytes;
} oy_storage;

enum {
  OY_TENSOR_READ_ONLY = 1,      /* holds for the storage, and so for every view of it */
  OY_TENSOR_WRAPPED_NUMBER = 2, /* stands for a plain number, which ranks lowest in promotion */
  OY_TENSOR_CONTIGUOUS = 4,     /* row-major without gaps; not read in a spec */
  OY_TENSOR_REQUIRES_GRAD = 8,  /* see <opyard/autograd.h>; not read in a spec */
  OY_TENSOR_SYMBOLIC = 16       /* in a spec: its sizes, strides and offset are oy_sym_int */
};

enum { OY_MAX_DIMS = 64 };

/* A plain number, or one that stands for a symbol of <opyard/abstract.h>. */
typedef int64_t oy_sym_int;

typedef struct oy_sym_shape {
  const oy_sym_int* sizes;
  const oy_sym_int* strides;
  oy_sym_int numel;
  oy_sym_int storage_offset;
} oy_sym_shape;

/* A reference-counted handle. Only the host makes one or writes to these fields. */
typedef struct oy_tensor {
  const oy_host* host;
  void* data; /* the first element; NULL if it is meta or fake, and where blocks are opaque */
  const int64_t* sizes;
  const int64_t* strides; /* in elements, never negative */
  int64_t numel;
  int32_t ndim;
  oy_dtype dtype;
  oy_device device;
  uint32_t flags;
  const oy_storage* storage;
  int64_t storage_offset;  /* in elements */
  oy_runtime* runtime;     /* the one that it is bound to; NULL on cpu and meta, unless fake */
  const oy_layout* layout; /* NULL if it is strided, as it is for all kernels but its owner's */
  oy_fake_mode* fake_mode; /* NULL unless it is fake */
  /* NULL, as it is for all kernels without OY_KERNEL_SYMBOLIC. Else the tensor is fake and this is
   * its shape: `sizes` and `strides` are NULL, and `numel` and `storage_offset` are -1. */
  const oy_sym_shape* symbolic;
} oy_tensor;

/* Describes a tensor to be made. */
typedef struct oy_tensor_spec {
  size_t struct_size;
  const int64_t* sizes;
  const int64_t* strides; /* NULL for contiguous */
  int32_t ndim;
  oy_dtype dtype;
  oy_device device;
  uint32_t flags;
  int64_t storage_offset;
  oy_runtime* runtime; /* needed for devices other than cpu and meta */
  /* For tensor_new() alone: a layout of the plugin's own, and the bytes that it needs. */
  const oy_layout* layout;
  size_t layout_bytes;
  oy_fake_mode* fake_mode; /* for tensor_new() alone: makes it fake. A symbol implies its own. */
} oy_tensor_spec;

/* Memory that someone else allocated. */
typedef struct oy_memory {
  size_t struct_size;
  void* base;
  size_t bytes;
  /* Optional. Runs once, on any thread, when the last tensor over this memory is gone. */
  void (*release)(void* context);
  void* context;
  /* Optional: a library whose plugin must not close before `release` has run. */
  const oy_library* owner;
} oy_memory;

/* ---- Random numbers ----------------------------------------------------------------------- */

/* A seed, and how much of its sequence has been used. Each owned value holds a reference to it, and
 * threads may share it. */
typedef struct oy_generator {
  const oy_host* host;
} oy_generator;

/* The key and the first counter for a counter-based generator such as Philox. */
typedef struct oy_random_place {
  uint64_t seed;
  uint64_t offset;
} oy_random_place;

/* ---- Values ------------------------------------------------------------------------------- */

typedef uint32_t oy_tag;
enum {
  OY_TAG_UNSET = 0, /* a result that the kernel has not written */
  OY_TAG_NONE = 1,
  OY_TAG_BOOL = 2,          /* as_int: 0 or 1 */
  OY_TAG_INT = 3,           /* as_int; for `int` and `SymInt` */
  OY_TAG_FLOAT = 4,         /* as_float */
  OY_TAG_DTYPE = 5,         /* as_dtype; for `ScalarType` */
  OY_TAG_DEVICE = 6,        /* as_device */
  OY_TAG_LAYOUT = 7,        /* as_int: OY_LAYOUT_* */
  OY_TAG_MEMORY_FORMAT = 8, /* as_int: OY_FORMAT_* */
  OY_TAG_TENSOR = 9,        /* as_tensor, never NULL */
  OY_TAG_STRING = 10,       /* as_string: `count` bytes, not always followed by a NUL */
  OY_TAG_INT_LIST = 11,     /* as_ints: `count` of them; for `int[]` and `SymInt[]` */
  OY_TAG_LIST = 12,         /* as_list: `count` of them; for all other lists, and tuples */
  /* For `SymInt` and `SymInt[]` that hold a symbol, and only for OY_KERNEL_SYMBOLIC. */
  OY_TAG_SYM_INT = 13,      /* as_int: an oy_sym_int */
  OY_TAG_SYM_INT_LIST = 14, /* as_ints: `count` of them */

  OY_TAG_GENERATOR = 15 /* as_generator, never NULL */
};

enum { OY_LAYOUT_STRIDED = 0 };
enum {
  OY_FORMAT_CONTIGUOUS = 0,
  OY_FORMAT_PRESERVE = 1,
  OY_FORMAT_CHANNELS_LAST = 2,
  OY_FORMAT_CHANNELS_LAST_3D = 3
};

/* An argument or a result: 16 bytes. A `Scalar` is a bool, an int or a float.
 *
 * Arguments are borrowed. Results are owned: a tensor result carries one reference, and a string,
 * list, symbol or generator must come from value_copy(). */
typedef struct oy_value {
  oy_tag tag;
  uint32_t count;
  union {
    int64_t as_int;
    double as_float;
    oy_dtype as_dtype;
    oy_device as_device;
    oy_tensor* as_tensor;
    const char* as_string;
    const int64_t* as_ints;
    const struct oy_value* as_list;
    oy_generator* as_generator;
  };
} oy_value;

/* None of these takes a reference or copies what it points to. */
static inline oy_value oy_value_tagged(oy_tag tag, int64_t number) {
  oy_value value;
  value.tag = tag;
  value.count = 0;
  value.as_int = number;
  return value;
}

static inline oy_value oy_value_none(void) { return oy_value_tagged(OY_TAG_NONE, 0); }
static inline oy_value oy_value_bool(int truth) { return oy_value_tagged(OY_TAG_BOOL, !!truth); }
static inline oy_value oy_value_int(int64_t number) { return oy_value_tagged(OY_TAG_INT, number); }

static inline oy_value oy_value_float(double number) {
  oy_value value = oy_value_tagged(OY_TAG_FLOAT, 0);
  value.as_float = number;
  return value;
}

/* The same, for a number that was not computed from the elements of a tensor that requires grad.
 * `count` vouches for these very bits, so a later change to `as_float` voids the promise. */
static inline oy_value oy_value_constant(double number) {
  oy_value value = oy_value_float(number);
  value.count = (uint32_t)(value.as_int ^ (value.as_int >> 32)) | 1U;
  return value;
}

/* A literal needs no such promise. */
#ifndef __cplusplus
#define oy_value_float(...) \
  (__builtin_constant_p(__VA_ARGS__) ? oy_value_constant : oy_value_float)(__VA_ARGS__)
#endif

static inline oy_value oy_value_dtype(oy_dtype dtype) {
  oy_value value = oy_value_tagged(OY_TAG_DTYPE, 0);
  value.as_dtype = dtype;
  return value;
}

static inline oy_value oy_value_device(oy_device device) {
  oy_value value = oy_value_tagged(OY_TAG_DEVICE, 0);
  value.as_device = device;
  return value;
}

static inline oy_value oy_value_tensor(oy_tensor* tensor) {
  oy_value value = oy_value_tagged(OY_TAG_TENSOR, 0);
  value.as_tensor = tensor;
  return value;
}

static inline oy_value oy_value_string(const char* bytes, uint32_t count) {
  oy_value value = oy_value_tagged(OY_TAG_STRING, 0);
  value.count = count;
  value.as_string = bytes;
  return value;
}

static inline oy_value oy_value_ints(const int64_t* numbers, uint32_t count) {
  oy_value value = oy_value_tagged(OY_TAG_INT_LIST, 0);
  value.count = count;
  value.as_ints = numbers;
  return value;
}

static inline oy_value oy_value_list(const oy_value* items, uint32_t count) {
  oy_value value = oy_value_tagged(OY_TAG_LIST, 0);
  value.count = count;
  value.as_list = items;
  return value;
}

/* ---- Operators and calls ------------------------------------------------------------------ */

/* A handle to an operator's name. It is valid for as long as its runtime, whatever is defined or
 * released meanwhile: a call reaches the kernel of the moment, or gives an error. */
typedef struct oy_operator {
  const oy_host* host;
  oy_runtime* runtime;
  const char* name; /* "aten::add.Tensor" */
} oy_operator;

enum { OY_PARAMETER_KEYWORD_ONLY = 1, OY_PARAMETER_WRITTEN = 2 };

/* One argument or result of a schema. */
typedef struct oy_parameter {
  size_t struct_size;
  const char* name;              /* "" for an unnamed result */
  const char* type;              /* as printed, without the alias annotation: "SymInt[2]?" */
  const char* alias;             /* "a!", "a -> *", or "" */
  const oy_value* default_value; /* NULL if it has none */
  uint64_t flags;
} oy_parameter;

/* A definition, taken apart. Valid for as long as the runtime. */
typedef struct oy_schema {
  size_t struct_size;
  const char* text; /* in canonical form */
  const oy_parameter* const* arguments;
  const oy_parameter* const* results;
  uint32_t argument_count;
  uint32_t result_count;
  const char* const* tags; /* sorted, and ended by NULL */
} oy_schema;

/* Dispatch keys of one runtime. Get them from key_find(), and combine them with `|`. */
typedef uint64_t oy_key_set;

/* The keys that a thread adds to and removes from each of its calls. Exclusion wins. */
typedef struct oy_thread_keys {
  oy_key_set included;
  oy_key_set excluded;
} oy_thread_keys;

/* What a kernel knows of its call. Valid on the calling thread until the kernel returns. */
typedef struct oy_call {
  size_t struct_size;
  const oy_host* host;
  const oy_operator* op;
  uint32_t argument_count;
  uint32_t result_count;
  void* state;     /* oy_kernel.state */
  oy_key_set keys; /* the key that this kernel runs for, and those left below it */
  void* stream;    /* the device's queue for this call; NULL where it has none */
} oy_call;

/* A kernel or a fallback; several threads may be in it at once.
 *
 * `arguments` match the schema, with defaults filled in. The kernel writes every result and
 * returns NULL, or returns an error, or returns host->declined before any side effect to pass the
 * call to the next candidate. In the last two cases the host releases any result written. */
typedef oy_error* (*oy_kernel_fn)(const oy_call* call, const oy_value* arguments,
                                  oy_value* results);

/* ---- Registration ------------------------------------------------------------------------- */

/* Owns registrations and nested libraries, which all go when it closes. A plugin's open() gets a
 * root library, which takes any namespace and closes with the plugin. */
struct oy_library {
  const oy_host* host;
  oy_runtime* runtime;
};

/* Names one registration for release(). Never 0, and never reused within a runtime. */
typedef uint64_t oy_registration;

enum {
  OY_LIBRARY_FRAGMENT = 0, /* defines and implements */
  OY_LIBRARY_DEF = 1,      /* the same, and claims its namespace: one at a time */
  OY_LIBRARY_IMPL = 2      /* only implements */
};

/* In the descriptors below, the host copies all text, and `file` and `line` say where the
 * registration stands in the source, for errors and the audit. */
typedef struct oy_library_spec {
  size_t struct_size;
  const char* file;
  uint32_t line;
  uint32_t kind;
  const char* ns;  /* lets names omit "ns::" and refuses other namespaces; NULL or "_" for any */
  const char* key; /* optional: the only key that its kernels may have */
} oy_library_spec;

typedef struct oy_definition {
  size_t struct_size;
  const char* file;
  uint32_t line;
  const char* schema; /* required: "demo::f(Tensor x) -> Tensor" */
  /* Optional, and ended by NULL: PyTorch's, such as "needs_fixed_stride_order", or your own with a
   * dot, such as "acme.fusable". */
  const char* const* tags;
} oy_definition;

enum {
  OY_KERNEL_FALLTHROUGH = 1, /* skip this key; `function` is not needed */
  OY_KERNEL_NO_OVERRIDE = 2, /* refuse to register if the key already has a kernel */
  OY_KERNEL_STUB = 4,        /* a placeholder, which the audit reports */
  /* A kernel or fallback for an added device type gets only strided tensors on one device, unless
   * it is a composite or has one of these. */
  OY_KERNEL_HOST_SCALARS = 8,   /* 0-dimensional CPU tensors come as they are, in any dtype */
  OY_KERNEL_MIXED_DEVICES = 16, /* so do all tensors of other devices, as for aten::copy_ */
  OY_KERNEL_OWN_LAYOUTS = 32,   /* so do tensors in the plugin's own layouts; on cpu too */
  OY_KERNEL_SYMBOLIC = 64,      /* it takes symbolic tensors and values, which no other sees */
  /* Since 1.1: it reads no tensor that requires grad without note_access() of <opyard/autograd.h>.
   * Autograd then takes its numbers and the tensors that it keeps for constants, until it does. */
  OY_KERNEL_NOTES_ACCESS = 128,
  OY_KERNEL_REPORTS_READS = 256, /* since 1.1, for language bindings: see report_read() there */
  /* Since 1.1: it does an added device's work on the CPU, over copies. Its calls count as CPU
   * fallbacks, and the manifest's `cpu_fallback` applies to them. */
  OY_KERNEL_ON_HOST = 512
};

/* The dtypes that a kernel takes for one argument: a tensor, or all the tensors in a list. */
typedef struct oy_argument_dtypes {
  size_t argument; /* its place in the schema, from 0 */
  const oy_dtype* dtypes;
  size_t dtype_count;
} oy_argument_dtypes;

/* A dtype is narrow if it is neither float32 nor float64. */
enum {
  OY_NEED_WIDENED = 1,    /* it is called in float32 if the call's dtype is narrow */
  OY_NEED_FOR_CASTING = 2 /* it is called only if that is narrow, with that dtype and float32 */
};

/* An operator that a decomposition calls, directly or through composites, and for which the device
 * must have a kernel or another decomposition. Views and empty tensors need none. */
typedef struct oy_need {
  const char* op;
  uint32_t flags;
  oy_dtype dtype; /* in which it is called; zero for the dtype of the call that is decomposed */
} oy_need;

typedef struct oy_kernel {
  size_t struct_size;
  const char* file;
  uint32_t line;
  uint32_t flags;
  const char* op;        /* required by implement(), NULL for fallback(); may be defined later */
  const char* key;       /* default: the library's key, else "CompositeImplicitAutograd" */
  oy_kernel_fn function; /* required */
  /* The host owns `state` from the moment that it is offered, even if registering fails.
   * `destroy_state` runs once, on any thread, after the kernel's last call. */
  void* state;
  void (*destroy_state)(void* state);
  /* What the kernel was written for: a whole schema, or only its types, as in
   * "(Tensor!, int[], float?) -> (Tensor)", where `!` needs an argument that is marked as written.
   * If the definition differs, the kernel is never called. */
  const char* schema;
  const char* signature;
  /* If any are listed, a call with a tensor of another dtype goes to the next candidate. */
  const oy_dtype* dtypes;
  size_t dtype_count;
  /* Since 1.1. For the arguments named here, these lists take the place of `dtypes`. */
  const oy_argument_dtypes* argument_dtypes;
  size_t argument_dtype_count;
  /* Since 1.1, for the key "CompositeDecomposition". Such a kernel only calls other operators. It
   * serves an added device after the device's own kernels, in the dtypes in which the device has
   * all of its needs. */
  const oy_need* needs;
  size_t need_count;
} oy_kernel;

/* A new backend. The name "npu" gives the keys NPU and AutogradNPU. */
typedef struct oy_device_type {
  size_t struct_size;
  const char* file;
  uint32_t line;
  const char* name; /* required */
  /* Without one, the only tensors there are those that the plugin makes with tensor_wrap(). */
  const oy_device_driver* driver;
  /* Since 1.1. If any are listed, no kernel of the device gets a tensor of another dtype. */
  const oy_dtype* dtypes;
  size_t dtype_count;
} oy_device_type;

enum { OY_LAYER_ALWAYS_ON = 1 /* else only on threads that include its key */ };

/* A new key above the backends and autograd, such as a tracer. Calls fall through it where it has
 * neither a kernel nor a fallback. */
typedef struct oy_layer {
  size_t struct_size;
  const char* file;
  uint32_t line;
  uint32_t flags;
  const char* name; /* required */
} oy_layer;

#ifndef __cplusplus
/* A descriptor with its size and source filled in: `OY_DESCRIBE(oy_layer, .name = "Trace")`. */
#define OY_DESCRIBE(type, ...) \
  (&(const type){.struct_size = sizeof(type), .file = __FILE__, .line = __LINE__, __VA_ARGS__})
#endif

/* ---- The host ----------------------------------------------------------------------------- */

typedef int32_t oy_log_level;
enum { OY_LOG_DEBUG = 0, OY_LOG_INFO = 1, OY_LOG_WARNING = 2, OY_LOG_ERROR = 3 };

/* One table serves the whole process and is never freed. */
struct oy_host {
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;

  /* Runs an operator. Arguments come in schema order; trailing ones with defaults may be left
   * out, and an int serves for a float. On success the caller owns the results. */
  oy_error* (*call)(const oy_operator* op, const oy_value* arguments, size_t argument_count,
                    oy_value* results, size_t result_count);
  /* The same by Python's rules: names[i] is the keyword of argument i, or NULL if positional. */
  oy_error* (*call_named)(const oy_operator* op, const oy_value* arguments,
                          const char* const* names, size_t argument_count, oy_value* results,
                          size_t result_count);
  /* From a kernel: goes on to the next key of this call. Tensors stay on their devices. */
  oy_error* (*redispatch)(const oy_call* call, const oy_value* arguments, oy_value* results);
  /* From a kernel: goes straight to the backend of `device`, as a BackendSelect kernel does. */
  oy_error* (*redispatch_to)(const oy_call* call, oy_device device, const oy_value* arguments,
                             oy_value* results);
  /* From a backend kernel: runs the operator's own checks and shape rule (its Meta kernel), and
   * fills `results` with uninitialised tensors on the call's device for the kernel to compute.
   * Gives `declined` if there is no such rule, or if the device lacks a result's dtype, so the
   * kernel can return any outcome as it is. */
  oy_error* (*prepare_results)(const oy_call* call, const oy_value* arguments, oy_value* results);

  /* Looks up "ns::name" or "ns::name.overload". The operator must be defined. */
  oy_error* (*operator_find)(oy_runtime* runtime, const char* name, const oy_operator** out);
  /* The same for one that may be defined later, which is all that open() can rely on. */
  oy_error* (*operator_handle)(oy_runtime* runtime, const char* name, const oy_operator** out);
  /* The operator's definition now, or with `call` not NULL the one that this call runs under. The
   * runtime owns it, as it owns the handles. */
  oy_error* (*operator_schema)(const oy_operator* op, const oy_call* call, const oy_schema** out);

  /* The key of a backend or a layer, "BackendSelect" or "Autograd", in any letter case. It keeps
   * its meaning until that backend or layer is released. */
  oy_error* (*key_find)(oy_runtime* runtime, const char* name, oy_key_set* out);
  /* Reads this thread's keys into `before` and then sets them to `after`; either may be NULL. */
  oy_error* (*thread_keys)(oy_runtime* runtime, const oy_thread_keys* after,
                           oy_thread_keys* before);

  /* Until a plugin's open() returns, what it registers is only staged; the host then commits all
   * of it or none. At other times each takes effect at once. `id` may be NULL. */
  oy_error* (*define)(oy_library* library, const oy_definition* definition, oy_registration* id);
  oy_error* (*implement)(oy_library* library, const oy_kernel* kernel, oy_registration* id);
  /* A kernel for every operator that has none at its key. One per key. */
  oy_error* (*fallback)(oy_library* library, const oy_kernel* kernel, oy_registration* id);
  oy_error* (*add_device_type)(oy_library* library, const oy_device_type* type,
                               oy_registration* id);
  oy_error* (*add_layer)(oy_library* library, const oy_layer* layer, oy_registration* id);
  /* Undoes one of the library's registrations; any other id is ignored. Running calls finish. */
  void (*release)(oy_library* library, oy_registration id);
  /* The new library is valid until it or one above it closes. Closing a root only empties it. */
  oy_error* (*library_open)(oy_library* parent, const oy_library_spec* spec, oy_library** out);
  void (*library_close)(oy_library* library);

  /* One of the plugin's options from the manifest, or NULL. Valid until close() returns. */
  const oy_value* (*option)(const oy_library* library, const char* name);
  /* Writes to the runtime's log, under the name of the library's plugin. */
  void (*log)(const oy_library* library, oy_log_level level, const char* message);
  /* The table of that name and revision from the first plugin that offers it, or NULL. Valid
   * while that plugin is loaded, and at least until the calling kernel returns. */
  const void* (*extension)(oy_runtime* runtime, const char* name, uint32_t revision);

  /* Each of these three gives the caller one reference. New memory is not initialised. */
  oy_error* (*tensor_new)(const oy_tensor_spec* spec, oy_tensor** out);
  /* On failure the memory stays the caller's, and its `release` is not called. */
  oy_error* (*tensor_wrap)(const oy_tensor_spec* spec, const oy_memory* memory, oy_tensor** out);
  /* Another shape over base's storage, checked against its size. spec->device is not read. */
  oy_error* (*tensor_view)(const oy_tensor* base, const oy_tensor_spec* spec, oy_tensor** out);
  /* For an argument marked `!`: gives the tensor itself the spec's sizes, strides and offset. If
   * its storage is too small, it moves with its content to a new one. That fails if anything
   * would be left behind: another view, or memory from tensor_wrap(). */
  oy_error* (*tensor_resize)(oy_tensor* tensor, const oy_tensor_spec* spec);
  void (*tensor_retain)(oy_tensor* tensor);  /* gives the caller one more reference */
  void (*tensor_release)(oy_tensor* tensor); /* gives one back; takes NULL too */
  /* How many calls have had the tensor's storage as an argument marked `!`. */
  uint64_t (*tensor_version)(const oy_tensor* tensor);

  /* Reads "cpu", "NPU" or "cuda:1". The type need not be loaded. */
  oy_error* (*device_parse)(const char* text, oy_device* out);
  /* In lower case and never freed; NULL for a number that device_parse() never gave. */
  const char* (*device_type_name)(int32_t type);

  /* More tables, each with a header of its own. They are never NULL, and never freed. */
  const oy_device_api* devices;
  const oy_abstract_api* abstract;
  const oy_autograd_api* autograd;
  const oy_custom_op_api* custom_ops;
  const oy_pattern_api* patterns;

  /* Makes an owned value from a borrowed one: copies text and lists, and retains the rest. */
  oy_error* (*value_copy)(const oy_value* value, oy_value* out);
  /* Frees an owned value and leaves it unset. */
  void (*value_release)(oy_value* value);

  /* Copies the message, and gives the caller an error; never NULL, even without memory. */
  oy_error* (*error_new)(oy_code code, const char* message);
  /* Adds a copy of `line` to the message of an error that the caller owns. */
  void (*error_add_context)(oy_error* error, const char* line);
  void (*error_free)(oy_error* error); /* takes NULL and `declined` too */
  oy_error* declined;                  /* see oy_kernel_fn; compare by address */

  /* Gives an owned value, for value_release(). */
  oy_error* (*generator_new)(uint64_t seed, oy_value* out);
  /* In these two, a NULL `generator` stands for the runtime's own, whose first seed is random;
   * otherwise `runtime` is not read. The first starts a sequence from its beginning. The second
   * gives a kernel `count` places of it, which no other call gets. */
  oy_error* (*generator_seed)(oy_runtime* runtime, oy_generator* generator, uint64_t seed);
  oy_error* (*generator_take)(oy_runtime* runtime, oy_generator* generator, uint64_t count,
                              oy_random_place* out);

  /* Since 1.1. These three let a kernel compute its result where the caller wants it, which is how
   * a kernel for `add` serves `add_` and `add.out` without a copy.
   *
   * call() of an operator with one tensor result, with all of its arguments. It offers the borrowed
   * `destination`, which may be NULL, to the kernel. If the kernel takes it, the result is
   * `destination` itself; if not, the result is a new tensor, for the caller to copy. Neither
   * tensor_version() nor autograd counts the write. */
  oy_error* (*call_into)(const oy_operator* op, const oy_value* arguments, size_t argument_count,
                         oy_tensor* destination, oy_value* result);
  /* From a kernel, with the `arguments` that it got: one reference to the tensor on offer, or NULL.
   * The tensor has the device, dtype, sizes and strides of `wanted`, and shares no memory with an
   * argument, unless OY_DESTINATION_* `flags` allow more. It may have any storage_offset. A kernel
   * that has written to it must not decline. With `wanted` NULL nothing is compared, and the tensor
   * serves only to be passed on to call_into(). */
  oy_tensor* (*take_destination)(const oy_call* call, const oy_value* arguments,
                                 const oy_tensor_spec* wanted, uint32_t flags);
  /* prepare_results(), whose result is that of take_destination() where there is one. */
  oy_error* (*prepare_results_into)(const oy_call* call, const oy_value* arguments, uint32_t flags,
                                    oy_value* results);

  /* Since 1.1. Registers a graph compiler, by the rules of define(). */
  oy_error* (*add_delegate)(oy_library* library, const oy_delegate* delegate, oy_registration* id);
};

/* What a kernel can do with the destination of its result. A host ignores flags that it lacks. */
enum {
  OY_DESTINATION_ANY_STRIDES = 1, /* it writes through the result's own strides */
  /* It reads of each input only the element whose result it is about to write, so the result may
   * be one of the inputs. */
  OY_DESTINATION_POINTWISE = 2
};

/* error_new() with printf formatting, cut at 1,023 bytes. */
__attribute__((format(printf, 3, 4))) static inline oy_error* oy_error_printf(const oy_host* host,
                                                                              oy_code code,
                                                                              const char* format,
                                                                              ...) {
  char message[1024];
  va_list values;
  va_start(values, format);
  (void)vsnprintf(message, sizeof message, format, values);
  va_end(values);
  return host->error_new(code, message);
}

/* ---- The plugin --------------------------------------------------------------------------- */

enum {
  /* Lets the host unmap the plugin's code, which otherwise stays until the process ends. It
   * promises that nothing leads into its code or data once close() has returned or open() has
   * failed: no thread of its own or of a library that it uses (OpenMP's and most drivers' outlive
   * it), no callback that it left with others, and no oy_memory without an `owner`. */
  OY_PLUGIN_MAY_UNMAP = 1
};

/* The plugin owns this struct, and keeps it valid for as long as its code is mapped. */
typedef struct oy_plugin {
  /* These three keep their place in every major version. OY_PLUGIN_HEADER fills them in. */
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor; /* the oldest that it can run on */

  const char* name;    /* required; a manifest may load it under another */
  const char* version; /* optional */
  /* The options that it knows, ended by NULL. The host refuses a manifest that gives others. */
  const char* const* options;

  /* Required. Registers what the plugin offers, and starts no hardware and no thread. It runs
   * once for each runtime, so what changes belongs in `*state`, not in globals. */
  oy_error* (*open)(const oy_host* host, oy_library* library, void** state);
  /* Optional. Runs once for each open() that succeeded, on any thread, after the plugin's last
   * call and the last tensor on its device types or of its memory; so such a tensor is kept in a
   * kernel's state, never in this one. The library is closed by then. */
  void (*close)(void* state);
  /* Optional. Answers oy_host.extension() with a table, or NULL. */
  const void* (*extension)(void* state, const char* name, uint32_t revision);

  uint64_t flags; /* OY_PLUGIN_*; a host ignores those that it does not know */

  /* Since 1.1; optional, and ended by NULL. Those of `options` whose strings name files that decide
   * what the plugin does. option() gives them as absolute paths, by the manifest's rules. A lock
   * records the files' hashes, and a reload opens the plugin again if one of them has changed. */
  const char* const* file_options;
} oy_plugin;

#define OY_PLUGIN_HEADER \
  .struct_size = sizeof(oy_plugin), .abi_major = OY_ABI_MAJOR, .abi_minor = OY_MIN_ABI_MINOR

/* The one symbol that a plugin exports. It has no side effects. A plugin built for a single major
 * version ignores the argument, so that the host can say which one it needs. */
OY_EXPORT const oy_plugin* oy_plugin_query(uint32_t host_abi_major);

#ifdef __cplusplus
}
#endif

#endif
