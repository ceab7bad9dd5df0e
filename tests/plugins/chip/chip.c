/* A simulated chip, as a vendor would bring one up: memory behind opaque handles, and naive kernels
 * for the primitives of docs/decompositions.md. aten's decompositions supply everything else.
 *
 * `chip::copies()` tells how many copies the driver has made to and from the host. The options are
 * `int64 = false`, `only_floats = true`, `host_scalars = false`, and `without = ["aten::exp"]`. */
#include <math.h>
#include <opyard/device.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* ---- The driver ----------------------------------------------------------------------------- */

typedef struct chip {
  const oy_host* host;
  atomic_llong copies_to_device;
  atomic_llong copies_to_host;
} chip;

typedef struct block {
  unsigned char* memory;
} block;

static oy_error* allocate(void* self, int32_t index, size_t bytes, void** handle) {
  (void)index;
  block* made = malloc(sizeof *made);
  unsigned char* memory = malloc(bytes);
  if (made == NULL || memory == NULL) {
    free(made);
    free(memory);
    return ((const chip*)self)->host->error_new(OY_OUT_OF_MEMORY, "the chip's memory is full");
  }
  made->memory = memory;
  *handle = made;
  return NULL;
}

static void release(void* self, int32_t index, void* handle) {
  (void)self;
  (void)index;
  free(((block*)handle)->memory);
  free(handle);
}

static oy_error* transfer(void* self, const oy_copy* copy) {
  chip* device = self;
  const bool to_host = copy->kind == OY_COPY_TO_HOST;
  const bool from_host = copy->kind == OY_COPY_TO_DEVICE;
  unsigned char* to = to_host ? copy->to : ((block*)copy->to)->memory;
  const unsigned char* from = from_host ? copy->from : ((const block*)copy->from)->memory;
  memcpy(to + copy->to_offset, from + copy->from_offset, copy->bytes);
  if (to_host) atomic_fetch_add(&device->copies_to_host, 1);
  if (from_host) atomic_fetch_add(&device->copies_to_device, 1);
  return NULL;
}

static oy_error* count_copies(const oy_call* call, const oy_value* arguments, oy_value* results) {
  (void)arguments;
  chip* device = call->state;
  results[0] = oy_value_int(atomic_load(&device->copies_to_device));
  results[1] = oy_value_int(atomic_load(&device->copies_to_host));
  return NULL;
}

/* ---- Elements ------------------------------------------------------------------------------- */

/* An element of any dtype. Integers keep all of their bits in `whole`. */
typedef struct number {
  bool is_real;
  double real;
  int64_t whole;
} number;

static number real(double value) { return (number){.is_real = true, .real = value}; }
static number whole(int64_t value) { return (number){.real = (double)value, .whole = value}; }

static number number_in(const oy_value* scalar) {
  return scalar->tag == OY_TAG_FLOAT ? real(scalar->as_float) : whole(scalar->as_int);
}

static bool is_real(oy_dtype dtype) {
  return dtype.code == OY_DTYPE_FLOAT || dtype.code == OY_DTYPE_BFLOAT;
}

static double from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size = exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

static uint16_t to_half(float value) {
  if (isnan(value)) return 0x7E00;
  const int sign = signbit(value) ? 0x8000 : 0;
  const float size = fabsf(value);
  if (size >= 65520) return (uint16_t)(sign | 0x7C00);
  const int exponent = size < 0x1p-14F ? -14 : ilogbf(size);
  return (uint16_t)(sign | (((exponent + 14) << 10) + (int)rintf(ldexpf(size, 10 - exponent))));
}

static double from_bfloat(uint16_t bits) {
  const uint32_t wide = (uint32_t)bits << 16;
  float value = 0;
  memcpy(&value, &wide, sizeof value);
  return value;
}

/* A tensor that is on the host is a single number. */
static void* element(const oy_tensor* tensor, int64_t offset) {
  if (tensor->device.type == OY_DEVICE_CPU) return tensor->data;
  return ((block*)tensor->storage->base)->memory +
         (tensor->storage_offset + offset) * (tensor->dtype.bits / 8);
}

/* A number from the host may have any dtype. */
static number load(const oy_tensor* tensor, int64_t offset) {
  const void* at = element(tensor, offset);
  const int bits = tensor->dtype.bits;
  switch (tensor->dtype.code) {
    case OY_DTYPE_FLOAT:
      if (bits == 16) return real(from_half(*(const uint16_t*)at));
      return real(bits == 32 ? *(const float*)at : *(const double*)at);
    case OY_DTYPE_BFLOAT:
      return real(from_bfloat(*(const uint16_t*)at));
    case OY_DTYPE_INT:
      if (bits <= 16) return whole(bits == 8 ? *(const int8_t*)at : *(const int16_t*)at);
      return whole(bits == 32 ? *(const int32_t*)at : *(const int64_t*)at);
    default:
      return whole(*(const uint8_t*)at);
  }
}

/* The number as an element of one of the chip's dtypes holds it. */
static number converted(number value, oy_dtype dtype) {
  if (dtype.code == OY_DTYPE_BOOL) return whole(value.real != 0);
  if (dtype.code == OY_DTYPE_FLOAT) {
    return real(dtype.bits == 16 ? from_half(to_half((float)value.real)) : (float)value.real);
  }
  if (!value.is_real) return value;
  return whole(fabs(value.real) < 0x1p63 ? (int64_t)value.real : INT64_MIN);
}

static void store(const oy_tensor* tensor, int64_t offset, number value) {
  void* at = element(tensor, offset);
  if (tensor->dtype.code == OY_DTYPE_BOOL) {
    *(uint8_t*)at = value.real != 0;
  } else if (tensor->dtype.code == OY_DTYPE_INT) {
    *(int64_t*)at = converted(value, tensor->dtype).whole;
  } else if (tensor->dtype.bits == 16) {
    *(uint16_t*)at = to_half((float)value.real);
  } else {
    *(float*)at = (float)value.real;
  }
}

/* Where `tensor` has the element that is broadcast to element `index` of `shape`. */
static int64_t offset_of(const oy_tensor* tensor, const oy_tensor* shape, int64_t index) {
  int64_t offset = 0;
  for (int own = tensor->ndim - 1, dim = shape->ndim - 1; own >= 0; --own, --dim) {
    if (tensor->sizes[own] != 1) offset += index % shape->sizes[dim] * tensor->strides[own];
    index /= shape->sizes[dim];
  }
  return offset;
}

static number get(const oy_tensor* tensor, const oy_tensor* shape, int64_t index) {
  return load(tensor, offset_of(tensor, shape, index));
}

static void set(const oy_tensor* tensor, int64_t index, number value) {
  store(tensor, offset_of(tensor, tensor, index), value);
}

/* ---- Pointwise kernels ---------------------------------------------------------------------- */

/* The host checks the arguments, and allocates the result. */
static oy_error* prepare_pointwise(const oy_call* call, const oy_value* arguments,
                                   oy_value* results) {
  return call->host->prepare_results_into(
      call, arguments, OY_DESTINATION_ANY_STRIDES | OY_DESTINATION_POINTWISE, results);
}

static oy_error* map(const oy_call* call, const oy_value* arguments, oy_value* results,
                     double (*function)(double)) {
  oy_error* error = prepare_pointwise(call, arguments, results);
  if (error != NULL) return error;
  const oy_tensor* out = results[0].as_tensor;
  for (int64_t i = 0; i < out->numel; ++i) {
    set(out, i, real(function(get(arguments[0].as_tensor, out, i).real)));
  }
  return NULL;
}

#define MAP_KERNEL(function)                                                         \
  static oy_error* function##_kernel(const oy_call* call, const oy_value* arguments, \
                                     oy_value* results) {                            \
    return map(call, arguments, results, function);                                  \
  }

MAP_KERNEL(exp)
MAP_KERNEL(log)
MAP_KERNEL(erf)
MAP_KERNEL(sqrt)
MAP_KERNEL(sin)
MAP_KERNEL(cos)

/* Integers wrap. */
static number sum_of(number a, number b) {
  if (a.is_real) return real(a.real + b.real);
  return whole((int64_t)((uint64_t)a.whole + (uint64_t)b.whole));
}

static number product_of(number a, number b) {
  if (a.is_real) return real(a.real * b.real);
  return whole((int64_t)((uint64_t)a.whole * (uint64_t)b.whole));
}

static number quotient_of(number a, number b) { return real(a.real / b.real); }

/* In arithmetic on float16, a single number keeps the precision of float32. */
static oy_dtype operand_dtype(bool is_single, oy_dtype result) {
  return is_single && is_real(result) ? (oy_dtype)OY_FLOAT32 : result;
}

static oy_error* combine(const oy_call* call, const oy_value* arguments, oy_value* results,
                         number (*function)(number, number)) {
  oy_error* error = prepare_pointwise(call, arguments, results);
  if (error != NULL) return error;
  const oy_tensor* out = results[0].as_tensor;
  const oy_tensor* a = arguments[0].as_tensor;
  const oy_tensor* b = arguments[1].as_tensor;
  const number alpha = call->argument_count == 3 ? number_in(&arguments[2]) : whole(1);
  const number factor = converted(alpha, operand_dtype(true, out->dtype));
  for (int64_t i = 0; i < out->numel; ++i) {
    const number left = converted(get(a, out, i), operand_dtype(a->ndim == 0, out->dtype));
    const number right = converted(get(b, out, i), operand_dtype(b->ndim == 0, out->dtype));
    set(out, i, function(left, product_of(right, factor)));
  }
  return NULL;
}

static oy_error* add_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return combine(call, arguments, results, sum_of);
}

static oy_error* mul_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return combine(call, arguments, results, product_of);
}

static oy_error* div_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return combine(call, arguments, results, quotient_of);
}

/* PyTorch's type promotion: by kind, then tensors before single elements before plain numbers, and
 * then by width. A plain floating-point number stands for float32. */
static int precedence(const oy_tensor* tensor) {
  const int kind = is_real(tensor->dtype) ? 2 : tensor->dtype.code != OY_DTYPE_BOOL;
  const int rank = (tensor->flags & OY_TENSOR_WRAPPED_NUMBER) != 0 ? 0 : 1 + (tensor->ndim > 0);
  return (kind * 3 + rank) * 128 + tensor->dtype.bits;
}

static oy_dtype common_dtype(const oy_tensor* a, const oy_tensor* b) {
  const oy_tensor* winner = precedence(a) >= precedence(b) ? a : b;
  const bool is_plain = (winner->flags & OY_TENSOR_WRAPPED_NUMBER) != 0;
  return is_plain && is_real(winner->dtype) ? (oy_dtype)OY_FLOAT32 : winner->dtype;
}

static bool is_equal(number a, number b) { return a.real == b.real && a.whole == b.whole; }
static bool is_less(number a, number b) { return a.is_real ? a.real < b.real : a.whole < b.whole; }

static oy_error* compare(const oy_call* call, const oy_value* arguments, oy_value* results,
                         bool (*holds)(number, number)) {
  const oy_tensor* a = arguments[0].as_tensor;
  const oy_tensor* b = arguments[1].as_tensor;
  const oy_dtype dtype = common_dtype(a, b);
  if (is_real(dtype) && (dtype.code != OY_DTYPE_FLOAT || dtype.bits > 32)) {
    return call->host->declined;
  }
  oy_error* error = prepare_pointwise(call, arguments, results);
  if (error != NULL) return error;
  const oy_tensor* out = results[0].as_tensor;
  for (int64_t i = 0; i < out->numel; ++i) {
    set(out, i, whole(holds(converted(get(a, out, i), dtype), converted(get(b, out, i), dtype))));
  }
  return NULL;
}

static oy_error* eq_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return compare(call, arguments, results, is_equal);
}

static oy_error* lt_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return compare(call, arguments, results, is_less);
}

static oy_error* where_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  oy_error* error = prepare_pointwise(call, arguments, results);
  if (error != NULL) return error;
  const oy_tensor* out = results[0].as_tensor;
  for (int64_t i = 0; i < out->numel; ++i) {
    const bool is_first = get(arguments[0].as_tensor, out, i).whole != 0;
    set(out, i, get(arguments[is_first ? 1 : 2].as_tensor, out, i));
  }
  return NULL;
}

/* ---- Kernels that move or make elements ----------------------------------------------------- */

/* Moves to and from the host never get here, because aten leaves them to the driver. */
static oy_error* copy_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  oy_error* error = call->host->prepare_results(call, arguments, results);
  const oy_tensor* to = arguments[0].as_tensor;
  const oy_tensor* from = arguments[1].as_tensor;
  if (error != NULL || to->numel == 0) return error;
  if (to->storage != from->storage) {
    for (int64_t i = 0; i < to->numel; ++i) set(to, i, get(from, to, i));
    return NULL;
  }
  number* before = malloc((size_t)to->numel * sizeof *before);
  if (before == NULL) return call->host->error_new(OY_OUT_OF_MEMORY, "no room for a copy");
  for (int64_t i = 0; i < to->numel; ++i) before[i] = get(from, to, i);
  for (int64_t i = 0; i < to->numel; ++i) set(to, i, before[i]);
  free(before);
  return NULL;
}

static oy_error* fill_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  oy_error* error = call->host->prepare_results(call, arguments, results);
  if (error != NULL) return error;
  const oy_tensor* self = arguments[0].as_tensor;
  for (int64_t i = 0; i < self->numel; ++i) set(self, i, number_in(&arguments[1]));
  return NULL;
}

static oy_error* arange_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  oy_error* error = call->host->prepare_results(call, arguments, results);
  if (error != NULL) return error;
  const oy_tensor* out = results[0].as_tensor;
  number start = number_in(&arguments[0]);
  number step = number_in(&arguments[2]);
  start = is_real(out->dtype) ? real(start.real) : converted(start, out->dtype);
  step = is_real(out->dtype) ? real(step.real) : converted(step, out->dtype);
  for (int64_t i = 0; i < out->numel; ++i) set(out, i, sum_of(start, product_of(step, whole(i))));
  return NULL;
}

static int wrapped_dim(int64_t dim, const oy_tensor* tensor) {
  return tensor->ndim == 0 ? 0 : (int)(dim < 0 ? dim + tensor->ndim : dim);
}

static oy_error* select_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  oy_error* error = call->host->prepare_results(call, arguments, results);
  if (error != NULL) return error;
  const oy_tensor* self = arguments[0].as_tensor;
  const oy_tensor* index = arguments[2].as_tensor;
  const oy_tensor* out = results[0].as_tensor;
  const int along = wrapped_dim(arguments[1].as_int, self);
  const int64_t size = self->ndim == 0 ? 1 : self->sizes[along];
  for (int64_t i = 0; i < index->numel; ++i) {
    const int64_t place = get(index, index, i).whole;
    if (place >= 0 && place < size) continue;
    return oy_error_printf(call->host, OY_OUT_OF_RANGE,
                           "index %lld is out of range for a dimension of size %lld",
                           (long long)place, (long long)size);
  }
  for (int64_t i = 0; i < out->numel; ++i) {
    int64_t offset = 0;
    int64_t rest = i;
    for (int dim = out->ndim - 1; dim >= 0; rest /= out->sizes[dim--]) {
      const int64_t place = rest % out->sizes[dim];
      offset += (dim == along ? get(index, index, place).whole : place) * self->strides[dim];
    }
    set(out, i, load(self, offset));
  }
  return NULL;
}

/* ---- Reductions and products ---------------------------------------------------------------- */

/* Where the element `index` lies, counting only along the dimensions in the set `dims`. */
static int64_t offset_along(const oy_tensor* tensor, uint64_t dims, int64_t index) {
  int64_t offset = 0;
  for (int dim = tensor->ndim - 1; dim >= 0; --dim) {
    if ((dims >> dim & 1) == 0) continue;
    offset += index % tensor->sizes[dim] * tensor->strides[dim];
    index /= tensor->sizes[dim];
  }
  return offset;
}

static oy_error* reduce(const oy_call* call, const oy_value* arguments, oy_value* results,
                        number (*function)(number, number)) {
  oy_error* error = call->host->prepare_results(call, arguments, results);
  if (error != NULL) return error;
  const oy_tensor* self = arguments[0].as_tensor;
  const oy_tensor* out = results[0].as_tensor;
  const uint32_t count = arguments[1].tag == OY_TAG_NONE ? 0 : arguments[1].count;
  uint64_t dims = count == 0 ? UINT64_MAX : 0;
  for (uint32_t i = 0; i < count; ++i) {
    dims |= (uint64_t)1 << wrapped_dim(arguments[1].as_ints[i], self);
  }
  for (int64_t i = 0; i < out->numel; ++i) {
    const int64_t first = offset_along(self, ~dims, i);
    number total = whole(0);
    for (int64_t term = 0; term < self->numel / out->numel; ++term) {
      const number next = converted(load(self, first + offset_along(self, dims, term)), out->dtype);
      total = term == 0 ? next : function(total, next);
    }
    set(out, i, total);
  }
  return NULL;
}

static number larger_of(number a, number b) { return is_less(a, b) || isnan(b.real) ? b : a; }

static oy_error* sum_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return reduce(call, arguments, results, sum_of);
}

static oy_error* amax_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return reduce(call, arguments, results, larger_of);
}

static oy_error* bmm_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  oy_error* error = call->host->prepare_results(call, arguments, results);
  if (error != NULL) return error;
  const oy_tensor* a = arguments[0].as_tensor;
  const oy_tensor* b = arguments[1].as_tensor;
  const oy_tensor* out = results[0].as_tensor;
  for (int64_t i = 0; i < out->numel; ++i) {
    const int64_t line = i / out->sizes[2];
    const int64_t batch = line / out->sizes[1];
    const int64_t row = batch * a->strides[0] + line % out->sizes[1] * a->strides[1];
    const int64_t column = batch * b->strides[0] + i % out->sizes[2] * b->strides[2];
    double total = 0;
    for (int64_t k = 0; k < a->sizes[2]; ++k) {
      total += load(a, row + k * a->strides[2]).real * load(b, column + k * b->strides[1]).real;
    }
    set(out, i, real(total));
  }
  return NULL;
}

/* ---- The plugin ----------------------------------------------------------------------------- */

/* The floats come first and int64 last, so that each list is a range of this one. */
static const oy_dtype kDTypes[] = {OY_FLOAT16, OY_FLOAT32, OY_BOOL, OY_INT64};
static const oy_argument_dtypes kCondition = {0, &kDTypes[2], 1};
static const oy_argument_dtypes kIndex = {2, &kDTypes[3], 1};

typedef struct primitive {
  const char* op;
  oy_kernel_fn function;
  bool takes_only_floats;
  const oy_argument_dtypes* special_argument;
} primitive;

static const primitive kPrimitives[] = {
    {"aten::copy_", copy_kernel},
    {"aten::fill_.Scalar", fill_kernel},
    {"aten::arange.start_step", arange_kernel},
    {"aten::index_select", select_kernel, false, &kIndex},
    {"aten::add.Tensor", add_kernel},
    {"aten::mul.Tensor", mul_kernel},
    {"aten::div.Tensor", div_kernel},
    {"aten::exp", exp_kernel, true},
    {"aten::log", log_kernel, true},
    {"aten::erf", erf_kernel, true},
    {"aten::sqrt", sqrt_kernel, true},
    {"aten::sin", sin_kernel, true},
    {"aten::cos", cos_kernel, true},
    {"aten::eq.Tensor", eq_kernel},
    {"aten::lt.Tensor", lt_kernel},
    {"aten::where.self", where_kernel, false, &kCondition},
    {"aten::sum.dim_IntList", sum_kernel},
    {"aten::amax", amax_kernel},
    {"aten::bmm", bmm_kernel, true},
};

static bool is_on(const oy_library* library, const char* option) {
  const oy_value* value = library->host->option(library, option);
  return value == NULL || value->tag != OY_TAG_BOOL || value->as_int != 0;
}

static uint32_t dtype_count(const oy_library* library) {
  const oy_value* only_floats = library->host->option(library, "only_floats");
  if (only_floats != NULL && only_floats->as_int != 0) return 2;
  return COUNT(kDTypes) - (is_on(library, "int64") ? 0 : 1);
}

static bool is_left_out(const oy_library* library, const char* op) {
  const oy_value* list = library->host->option(library, "without");
  for (uint32_t i = 0; list != NULL && list->tag == OY_TAG_LIST && i < list->count; ++i) {
    const oy_value* name = &list->as_list[i];
    const bool may_match = name->tag == OY_TAG_STRING && name->count == strlen(op);
    if (may_match && memcmp(name->as_string, op, name->count) == 0) return true;
  }
  return false;
}

static oy_error* add_kernels(const oy_host* host, oy_library* library) {
  oy_error* error = NULL;
  for (size_t i = 0; i < COUNT(kPrimitives) && error == NULL; ++i) {
    const primitive* each = &kPrimitives[i];
    if (is_left_out(library, each->op)) continue;
    error = host->implement(
        library,
        OY_DESCRIBE(oy_kernel, .op = each->op, .key = "chip", .function = each->function,
                    .flags = is_on(library, "host_scalars") ? OY_KERNEL_HOST_SCALARS : 0,
                    .dtypes = each->takes_only_floats ? kDTypes : NULL,
                    .dtype_count = each->takes_only_floats ? 2 : 0,
                    .argument_dtypes = each->special_argument,
                    .argument_dtype_count = each->special_argument != NULL),
        NULL);
  }
  return error;
}

static oy_error* add_all(const oy_host* host, oy_library* library, chip* device) {
  const oy_device_driver driver = {.struct_size = sizeof driver,
                                   .self = device,
                                   .flags = OY_DRIVER_OPAQUE_BLOCKS,
                                   .allocate = allocate,
                                   .release = release,
                                   .copy = transfer};
  oy_error* error =
      host->add_device_type(library,
                            OY_DESCRIBE(oy_device_type, .name = "chip", .driver = &driver,
                                        .dtypes = kDTypes, .dtype_count = dtype_count(library)),
                            NULL);
  if (error != NULL) return error;
  error = host->fallback(
      library, OY_DESCRIBE(oy_kernel, .key = "chip", .function = host->devices->cpu_fallback),
      NULL);
  if (error != NULL) return error;
  error = host->define(
      library,
      OY_DESCRIBE(oy_definition, .schema = "chip::copies() -> (int to_device, int to_host)"), NULL);
  if (error != NULL) return error;
  error = host->implement(
      library,
      OY_DESCRIBE(oy_kernel, .op = "chip::copies", .key = "CompositeExplicitAutograd",
                  .function = count_copies, .state = device),
      NULL);
  return error != NULL ? error : add_kernels(host, library);
}

static oy_error* chip_open(const oy_host* host, oy_library* library, void** state) {
  chip* device = calloc(1, sizeof *device);
  if (device == NULL) return host->error_new(OY_OUT_OF_MEMORY, "no room for the chip's state");
  device->host = host;
  oy_error* error = add_all(host, library, device);
  if (error != NULL) {
    free(device);
    return error;
  }
  *state = device;
  return NULL;
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const char* const options[] = {"int64", "only_floats", "host_scalars", "without", NULL};
  static const oy_plugin plugin = {OY_PLUGIN_HEADER,   .name = "chip",    .version = "1.0",
                                   .options = options, .open = chip_open, .close = free};
  return &plugin;
}
