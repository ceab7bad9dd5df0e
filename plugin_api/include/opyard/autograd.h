/* Reverse-mode gradients. The table is oy_host.autograd, and the rules at the top of
 * <opyard/plugin.h> hold here too. An operator gets its backward from <opyard/custom_op.h>.
 *
 * Threads may share a graph and its leaves. Changing whether a tensor requires grad, or writing to
 * it in place, must not overlap with other uses of that tensor. */
#ifndef OPYARD_AUTOGRAD_H
#define OPYARD_AUTOGRAD_H

#include <opyard/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Whether a thread's calls are recorded. */
typedef int32_t oy_grad_mode;
enum {
  OY_GRAD_ENABLED = 0,
  OY_GRAD_DISABLED = 1, /* the same as excluding the Autograd key */
  OY_GRAD_INFERENCE = 2 /* disabled, and code that would enable it for a while should not */
};

/* What becomes of a call that needs a gradient, if its operator has no Autograd kernel, or if a
 * kernel whose calls are recorded computes a result by hand. The default is OY_AUTOGRAD_ERROR. */
typedef int32_t oy_autograd_fallback;
enum {
  OY_AUTOGRAD_WARN = 0,    /* floating-point results require grad, and backward logs a warning */
  OY_AUTOGRAD_NOTHING = 1, /* it runs like any other call */
  OY_AUTOGRAD_ERROR = 2    /* floating-point results require grad, and backward fails */
};

enum {
  OY_PASS_RETAIN_GRAPH = 1, /* keep the saved tensors, for another pass */
  OY_PASS_ALLOW_UNUSED = 2, /* grad() gives NULL for an input that no gradient reaches */
  OY_PASS_CREATE_GRAPH = 4  /* asks for second derivatives, and gets OY_NOT_IMPLEMENTED */
};

/* Where a backward pass starts. */
typedef struct oy_backward_pass {
  size_t struct_size;
  oy_tensor* const* outputs;
  /* One for each output, of its shape. NULL, for all or for one, stands for 1, and needs an output
   * with a single element. */
  oy_tensor* const* gradients;
  size_t output_count;
  uint64_t flags;
} oy_backward_pass;

/* What an operator's save_for_backward and backward know. Valid until that function returns. */
typedef struct oy_autograd_call {
  size_t struct_size;
  const oy_host* host;
  const oy_operator* op;
  const oy_schema* schema;
  void* state;                   /* that of the function's own descriptor */
  const uint8_t* needs_gradient; /* 0 or 1 for each argument */
} oy_autograd_call;

/* What one call keeps for its backward. The host owns both parts, even if saving fails. */
typedef struct oy_saved {
  size_t struct_size;
  /* An owned value, most often a list. The host checks that its tensors are not written to before
   * the backward, which gets them without their history. */
  oy_value value;
  /* Optional: anything else. It must hold no tensor, which would go unchecked and could leak. */
  void* extra;
  void (*destroy_extra)(void* extra);
} oy_saved;

/* Runs after each call that is recorded, and fills in `saved`, whose value starts as None. */
typedef oy_error* (*oy_save_fn)(const oy_autograd_call* call, const oy_value* arguments,
                                const oy_value* results, oy_saved* saved);

/* `gradients` has one value for each result: None unless that is a tensor or a list of them, and
 * zeros for a tensor that no gradient reached. The function calls return_gradient() once for each
 * argument whose type holds tensors. It writes to no gradient that it is given, since those are
 * shared. Several threads may be in it at once. */
typedef oy_error* (*oy_backward_fn)(const oy_autograd_call* call, const oy_saved* saved,
                                    const oy_value* gradients);

struct oy_autograd_api {
  size_t struct_size;

  /* Makes a floating-point tensor a leaf that collects gradients, or stops a leaf from being one.
   * On a view without a history, 0 says that this is meant, so that it may be written to. To read
   * it, test OY_TENSOR_REQUIRES_GRAD. */
  oy_error* (*set_requires_grad)(oy_tensor* tensor, int requires_grad);
  /* The operator whose result this is, or NULL for a leaf or a tensor that does not require grad.
   * Valid while the tensor has this history. */
  const char* (*made_by)(const oy_tensor* tensor);
  /* What a leaf has collected, as a new reference; NULL if nothing, or if it is not a leaf. */
  oy_tensor* (*get_grad)(const oy_tensor* tensor);
  /* Replaces that with a tensor of the leaf's shape, dtype and device, or with NULL. */
  oy_error* (*set_grad)(oy_tensor* tensor, oy_tensor* gradient);

  /* Adds to the gradient of every leaf that the outputs depend on; on failure, to none. It runs on
   * the calling thread and its streams. `runtime` may be NULL unless every output is a leaf. */
  oy_error* (*backward)(oy_runtime* runtime, const oy_backward_pass* pass);
  /* Leaves the leaves alone, and gives one owned gradient for each input, leaf or not. */
  oy_error* (*grad)(oy_runtime* runtime, const oy_backward_pass* pass, oy_tensor* const* inputs,
                    size_t input_count, oy_tensor** out);

  /* From a backward: the gradient of one argument, borrowed. It is None or a tensor of the
   * argument's shape; for a list, None or a list of those. */
  oy_error* (*return_gradient)(const oy_autograd_call* call, const char* argument,
                               const oy_value* gradient);

  /* Each reads the setting into `before` and then sets it to `after`; either may be NULL. The
   * first is this thread's, and the second the whole runtime's. */
  oy_error* (*grad_mode)(oy_runtime* runtime, const oy_grad_mode* after, oy_grad_mode* before);
  oy_error* (*fallback_mode)(oy_runtime* runtime, const oy_autograd_fallback* after,
                             oy_autograd_fallback* before);

  /* Since 1.1, for a binding of a language in which each read of a tensor's elements passes through
   * the binding. It calls this before each, and gives its kernels OY_KERNEL_REPORTS_READS. A tensor
   * that one of them makes by hand then counts as a constant, unless a read came before. */
  oy_error* (*report_read)(const oy_tensor* tensor);

  /* Since 1.1, for a kernel with OY_KERNEL_NOTES_ACCESS: it is about to reach into this tensor, or
   * into any if that is NULL. A thread that works for the kernel calls it too. Typed C++ kernels do
   * this by themselves. A composite that leaves work out for a fake tensor calls it for that
   * tensor, so that its calls are not offered to a delegate as if they were all. */
  void (*note_access)(const oy_tensor* tensor);

  /* Since 1.1, for a tensor fresh from tensor_wrap whose lender may free the memory early. Before a
   * backward reads that memory, it calls `check` with the oy_memory's context, and fails if that
   * does. `check` may run on any thread. */
  void (*guard_saved_memory)(const oy_tensor* tensor, oy_error* (*check)(void* context));
};

#ifdef __cplusplus
}
#endif

#endif
