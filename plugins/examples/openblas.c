/* A vendor's overlay: OpenBLAS takes over float32 aten::mm and aten::addmm on the CPU. Whatever it
 * declines goes to the kernel that it shadows, so it need not handle every case.
 *
 *   cc -shared -fPIC -I plugin_api/include plugins/examples/openblas.c -o libopenblas.so \
 *      $(pkg-config --cflags openblas)
 *
 * It loads OpenBLAS at its first call, because that library starts threads as soon as it is
 * mapped, and opening a plugin must not. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <cblas.h>
#include <dlfcn.h>
#include <limits.h>
#include <opyard/plugin.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#define OPENBLAS_LIBRARY "libopenblas.so.0"

static const oy_dtype kFloat32[] = {OY_FLOAT32};

/* Written once, and the same for every runtime in the process. */
static pthread_once_t loading = PTHREAD_ONCE_INIT;
static __typeof__(cblas_sgemm)* sgemm;
static char load_failure[512];

/* OpenBLAS stops its threads for a fork, which hangs any call that is using them. So a fork waits
 * for the running calls, and holds new ones back. */
static pthread_rwlock_t in_use = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void before_fork(void) { pthread_rwlock_wrlock(&in_use); }
static void after_fork_in_parent(void) { pthread_rwlock_unlock(&in_use); }
static void after_fork_in_child(void) {
  in_use = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static void load_openblas(void) {
  void* library = dlopen(OPENBLAS_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  void* symbol = library ? dlsym(library, "cblas_sgemm") : NULL;
  if (!symbol) (void)snprintf(load_failure, sizeof load_failure, "%s", dlerror());
  memcpy((void*)&sgemm, (void*)&symbol, sizeof sgemm);
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

typedef struct matrix {
  const float* data;
  enum CBLAS_TRANSPOSE transpose;
  int leading; /* the distance between rows, or between columns if it is transposed */
} matrix;

/* BLAS reads a matrix whose rows or columns are contiguous, with sizes that fit an int. */
static bool as_matrix(const oy_tensor* tensor, matrix* out) {
  if (tensor->ndim != 2 || tensor->numel == 0 || tensor->device.type != OY_DEVICE_CPU) return false;
  for (int inner = 1; inner >= 0; --inner) {
    const int outer = 1 - inner;
    const int64_t length = tensor->sizes[inner];
    const int64_t leading = tensor->sizes[outer] == 1 ? length : tensor->strides[outer];
    if ((length == 1 || tensor->strides[inner] == 1) && leading >= length && leading <= INT_MAX &&
        tensor->sizes[outer] <= INT_MAX) {
      *out = (matrix){tensor->data, inner == 1 ? CblasNoTrans : CblasTrans, (int)leading};
      return true;
    }
  }
  return false;
}

/* The stride of `bias` along the result's dimension `dim`: 0 where it is broadcast. */
static int64_t broadcast_stride(const oy_tensor* bias, int dim) {
  const int own = dim - (2 - bias->ndim);
  return own < 0 || bias->sizes[own] == 1 ? 0 : bias->strides[own];
}

static void copy_bias(const oy_tensor* bias, const oy_tensor* result) {
  const float* from = bias->data;
  float* to = result->data;
  const int64_t down = broadcast_stride(bias, 0);
  const int64_t across = broadcast_stride(bias, 1);
  for (int64_t row = 0; row < result->sizes[0]; ++row) {
    for (int64_t column = 0; column < result->sizes[1]; ++column) {
      *to++ = from[row * down + column * across];
    }
  }
}

/* beta * bias + alpha * (factors[0] @ factors[1]) */
static oy_error* multiply(const oy_call* call, const oy_value* args, oy_value* results,
                          const oy_value* factors, const oy_tensor* bias, float beta, float alpha) {
  const oy_host* host = call->host;
  matrix left;
  matrix right;
  if (!as_matrix(factors[0].as_tensor, &left) || !as_matrix(factors[1].as_tensor, &right)) {
    return host->declined;
  }
  /* The host checks the shapes and allocates the result, by the operator's own rule. */
  oy_error* error = host->prepare_results(call, args, results);
  if (error) return error;
  const oy_tensor* result = results[0].as_tensor;
  if (!(result->flags & OY_TENSOR_CONTIGUOUS)) return host->declined;

  pthread_once(&loading, load_openblas);
  if (!sgemm) {
    return oy_error_printf(host, OY_PLUGIN_FAILED,
                           "cannot load OpenBLAS: %s. Install it, or disable this plugin.",
                           load_failure);
  }
  if (beta != 0) copy_bias(bias, result); /* with beta = 0, even a NaN in the bias is ignored */
  const int columns = (int)result->sizes[1];
  pthread_rwlock_rdlock(&in_use);
  sgemm(CblasRowMajor, left.transpose, right.transpose, (int)result->sizes[0], columns,
        (int)factors[0].as_tensor->sizes[1], alpha, left.data, left.leading, right.data,
        right.leading, beta, result->data, columns);
  pthread_rwlock_unlock(&in_use);
  return NULL;
}

static oy_error* mm(const oy_call* call, const oy_value* args, oy_value* results) {
  return multiply(call, args, results, args, NULL, 0, 1);
}

static float as_float(oy_value scalar) {
  return scalar.tag == OY_TAG_FLOAT ? (float)scalar.as_float : (float)scalar.as_int;
}

static oy_error* addmm(const oy_call* call, const oy_value* args, oy_value* results) {
  return multiply(call, args, results, args + 1, args[0].as_tensor, as_float(args[3]),
                  as_float(args[4]));
}

/* With its schema stated, a kernel is never called under a definition that has since changed. */
static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  const oy_kernel* mm_kernel =
      OY_DESCRIBE(oy_kernel, .op = "aten::mm", .key = "CPU", .function = mm, .dtypes = kFloat32,
                  .dtype_count = 1, .schema = "aten::mm(Tensor self, Tensor mat2) -> Tensor");
  const oy_kernel* addmm_kernel =
      OY_DESCRIBE(oy_kernel, .op = "aten::addmm", .key = "CPU", .function = addmm,
                  .dtypes = kFloat32, .dtype_count = 1,
                  .schema =
                      "aten::addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, "
                      "Scalar alpha=1) -> Tensor");
  oy_error* error = host->implement(library, mm_kernel, NULL);
  return error ? error : host->implement(library, addmm_kernel, NULL);
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "openblas", .version = "1.0",
                                   .open = open_plugin};
  return &plugin;
}
