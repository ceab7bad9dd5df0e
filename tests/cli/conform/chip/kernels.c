/* The chip's thirty kernels, which turn calls into jobs. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "programs.h"

static const oy_dtype kFloats[] = {OY_FLOAT32, OY_FLOAT16};
static const oy_dtype kMasks[] = {OY_BOOL, OY_FLOAT32, OY_FLOAT16};
static const oy_dtype kIndices[] = {OY_INT64};

typedef struct kernel_state {
  chip* chip;
  formula formula;
} kernel_state;

static chip* chip_of(const oy_call* call) { return ((const kernel_state*)call->state)->chip; }

static formula formula_of(const oy_call* call) {
  return ((const kernel_state*)call->state)->formula;
}

static bool is_faulty(const oy_call* call, const char* name) {
  return has_fault(chip_of(call), name);
}

static float number_of(const oy_value* value) {
  return value->tag == OY_TAG_FLOAT ? (float)value->as_float : (float)value->as_int;
}

/* Without memory for None. */
static operand operand_of(const oy_call* call, const oy_value* value) {
  if (value->tag != OY_TAG_TENSOR) return (operand){0};
  const oy_tensor* tensor = value->as_tensor;
  operand x = {.dtype = tensor->dtype, .ndim = tensor->ndim, .numel = tensor->numel};
  int64_t offset = tensor->storage_offset;
  if (is_faulty(call, "offset_in_16_bits")) offset %= 1 << 16;
  if (is_faulty(call, "offset_in_24_bits")) offset %= (1 << 27) / tensor->dtype.bits;
  if (tensor->device.type != OY_DEVICE_CPU && tensor->storage->base) {
    x.first = address_of(chip_of(call), tensor->storage->base) + (offset * tensor->dtype.bits / 8);
  }
  for (int32_t dim = 0; dim < x.ndim; ++dim) {
    x.sizes[dim] = tensor->sizes[dim];
    x.strides[dim] = tensor->strides[dim];
  }
  if (is_faulty(call, "five_dimensions") && x.ndim > 5) x.strides[0] = 0;
  return x;
}

/* With the rank `ndim`, and with the stride 0 where it has the size 1. */
static operand widened(operand x, int32_t ndim) {
  const operand narrow = x;
  x.ndim = ndim;
  for (int32_t dim = 0; dim < ndim; ++dim) {
    const int32_t own = dim - (ndim - narrow.ndim);
    x.sizes[dim] = own < 0 ? 1 : narrow.sizes[own];
    x.strides[dim] = x.sizes[dim] == 1 ? 0 : narrow.strides[own];
  }
  return x;
}

static operand broadcast(operand x, const operand* like) {
  x = widened(x, like->ndim);
  memcpy(x.sizes, like->sizes, sizeof x.sizes);
  x.numel = like->numel;
  return x;
}

static void move_to_end(operand* x, int32_t dim) {
  const int64_t size = x->sizes[dim], stride = x->strides[dim];
  for (; dim + 1 < x->ndim; ++dim) {
    x->sizes[dim] = x->sizes[dim + 1];
    x->strides[dim] = x->strides[dim + 1];
  }
  x->sizes[dim] = size;
  x->strides[dim] = stride;
}

/* Declines what no job can describe, and makes the results. */
static oy_error* prepare(const oy_call* call, const oy_value* args, oy_value* results, job* work) {
  for (uint32_t i = 0; i < call->argument_count; ++i) {
    const bool is_deep = args[i].tag == OY_TAG_TENSOR && args[i].as_tensor->ndim >= CHIP_MAX_DIMS;
    if (is_deep) return call->host->declined;
  }
  oy_error* error = call->host->prepare_results(call, args, results);
  for (uint32_t i = 0; !error && i < call->result_count; ++i) {
    work->out[i] = operand_of(call, &results[i]);
    if (work->out[i].dtype.bits == 64) return call->host->declined;
  }
  return error;
}

static oy_error* launch(const oy_call* call, const job* work) {
  if (work->out[0].numel == 0) return NULL;
  enqueue(chip_of(call), is_faulty(call, "default_stream") ? NULL : call->stream, *work);
  return NULL;
}

static bool is_on_host(const oy_value* value) {
  return value->as_tensor->device.type == OY_DEVICE_CPU;
}

static oy_error* pointwise(const oy_call* call, const oy_value* args, oy_value* results) {
  job work = {run_pointwise, .ints = {formula_of(call)}, .numbers = {1}};
  const bool writes = work.ints[0] == COPY || work.ints[0] == FILL;
  oy_error* error = prepare(call, args, results, &work);
  for (uint32_t i = writes ? 1 : 0; !error && i < call->argument_count; ++i) {
    if (args[i].tag == OY_TAG_STRING) {
      if (args[i].as_string[0] == 't') work.ints[0] = GELU_TANH;
    } else if (args[i].tag != OY_TAG_TENSOR) {
      work.numbers[0] = number_of(&args[i]);
    } else if (!is_on_host(&args[i])) {
      work.in[work.ints[1]++] = broadcast(operand_of(call, &args[i]), &work.out[0]);
    } else if (i == 1 && args[i].as_tensor->dtype.code == OY_DTYPE_FLOAT &&
               args[i].as_tensor->dtype.bits == 64) {
      const double* number = args[i].as_tensor->data;
      work.numbers[1] = (float)*number;
      if (is_faulty(call, "late_host_scalar")) work.pointer = number;
      if (is_faulty(call, "constant_register")) chip_of(call)->constant = work.numbers[1];
      ++work.ints[1];
    } else {
      error = call->host->declined;
    }
  }
  const bool has_number = work.ints[1] == 2 && !work.in[1].first;
  if (has_number && is_faulty(call, "alpha_needs_tensor")) work.numbers[0] = 1;
  if (is_faulty(call, "squares_one_block") && work.in[0].first == work.in[1].first)
    work.in[1] = work.in[0];
  return error ? error : launch(call, &work);
}

/* Some hardware reads only rows without gaps, so its kernels pack the other layouts first. */
static operand packed_in_scratch(const oy_call* call, operand x) {
  job work = {run_pointwise, .ints = {COPY, 1}, .in = {x}, .out = {x}};
  if (x.numel * 4 > CHIP_SCRATCH_BYTES) return x;
  work.out[0].first = chip_of(call)->scratch;
  for (int64_t dim = x.ndim, stride = 1; dim-- > 0; stride *= x.sizes[dim]) {
    work.out[0].strides[dim] = stride;
  }
  launch(call, &work);
  return work.out[0];
}

/* Packs a matrix only if it is not the one of the last call. */
static operand packed_once(const oy_call* call, operand x) {
  static operand last, packed;
  const bool is_same = last.first == x.first && last.dtype.bits == x.dtype.bits &&
                       memcmp(last.sizes, x.sizes, sizeof x.sizes) == 0 &&
                       memcmp(last.strides, x.strides, sizeof x.strides) == 0;
  last = x;
  return packed = is_same ? packed : packed_in_scratch(call, x);
}

static oy_error* product(const oy_call* call, const oy_value* args, oy_value* results) {
  job work = {run_product, .numbers = {1, 0}};
  oy_error* error = prepare(call, args, results, &work);
  if (error) return error;
  const bool adds = call->argument_count == 5;
  work.out[0] = widened(work.out[0], 3);
  work.in[0] = widened(operand_of(call, &args[adds ? 1 : 0]), 3);
  work.in[1] = widened(operand_of(call, &args[adds ? 2 : 1]), 3);
  if (adds) {
    work.in[2] = broadcast(operand_of(call, &args[0]), &work.out[0]);
    work.numbers[0] = number_of(&args[4]);
    work.numbers[1] = number_of(&args[3]);
  }
  if (is_faulty(call, "dense_batches") && work.in[0].strides[0] != 0 &&
      work.in[0].strides[2] == 1) {
    work.in[0].strides[0] =
        work.in[0].sizes[1] * args[adds ? 1 : 0].as_tensor->strides[adds ? 0 : 1];
  }
  const int64_t inner = work.in[0].sizes[2];
  if (is_faulty(call, "tiles_forget_alpha") && inner % 16 == 0 && work.out[0].numel % 256 == 0)
    work.numbers[0] = 1;
  if (is_faulty(call, "split_sums_forget_alpha") && inner > 2048) work.numbers[0] = 1;
  if (is_faulty(call, "shared_workspace")) work.in[1] = packed_in_scratch(call, work.in[1]);
  if (is_faulty(call, "half_workspace") && work.in[1].dtype.bits == 16)
    work.in[1] = packed_in_scratch(call, work.in[1]);
  if (is_faulty(call, "stale_weights")) work.in[1] = packed_once(call, work.in[1]);
  if (is_faulty(call, "stale_large_weights") && work.in[1].numel >= 4096)
    work.in[1] = packed_once(call, work.in[1]);
  if (!chip_of(call)->matrix_queue) return launch(call, &work);
  enqueue(chip_of(call), chip_of(call)->matrix_queue, work);
  return NULL;
}

static oy_error* reduction(const oy_call* call, const oy_value* args, oy_value* results) {
  job work = {run_reduction, .ints = {formula_of(call)}};
  if (call->argument_count > 3 && args[3].tag != OY_TAG_NONE) return call->host->declined;
  oy_error* error = prepare(call, args, results, &work);
  if (error) return error;
  operand* in = &work.in[0];
  *in = operand_of(call, &args[0]);
  const uint32_t count = args[1].tag == OY_TAG_INT_LIST ? args[1].count : 0;
  for (int32_t dim = in->ndim - 1; dim >= 0; --dim) {
    bool is_reduced = count == 0;
    for (uint32_t i = 0; i < count; ++i)
      is_reduced |= (args[1].as_ints[i] + in->ndim) % in->ndim == dim;
    if (!is_reduced) continue;
    move_to_end(in, dim);
    ++work.ints[1];
  }
  return launch(call, &work);
}

static oy_error* softmax(const oy_call* call, const oy_value* args, oy_value* results) {
  job work = {run_softmax};
  const int32_t ndim = args[0].as_tensor->ndim;
  oy_error* error =
      ndim == 0 || args[2].as_int ? call->host->declined : prepare(call, args, results, &work);
  if (error) return error;
  int32_t dim = (int32_t)((args[1].as_int + ndim) % ndim);
  if (is_faulty(call, "negative_dim") && args[1].as_int < 0) dim = ndim - 1;
  work.in[0] = operand_of(call, &args[0]);
  move_to_end(&work.in[0], dim);
  move_to_end(&work.out[0], dim);
  return launch(call, &work);
}

static oy_error* layer_norm(const oy_call* call, const oy_value* args, oy_value* results) {
  job work = {run_layer_norm, .ints = {1}, .numbers = {number_of(&args[4])}};
  oy_error* error =
      args[0].as_tensor->numel == 0 ? call->host->declined : prepare(call, args, results, &work);
  if (error) return error;
  for (uint32_t i = 0; i < args[1].count; ++i) work.ints[0] *= args[1].as_ints[i];
  work.in[0] = operand_of(call, &args[0]);
  work.in[1] = operand_of(call, &args[2]);
  work.in[2] = operand_of(call, &args[3]);
  return launch(call, &work);
}

static oy_error* attention(const oy_call* call, const oy_value* args, oy_value* results) {
  job work = {run_attention, .ints = {args[5].as_int}};
  const oy_tensor* query = args[0].as_tensor;
  for (int i = 0; i < 3; ++i) {
    const oy_tensor* each = args[i].as_tensor;
    if (each->ndim != 4 || each->numel == 0 || each->sizes[0] != query->sizes[0] ||
        each->sizes[1] > query->sizes[1]) {
      return call->host->declined;
    }
  }
  if (args[4].as_float != 0 && !is_faulty(call, "ignores_dropout")) return call->host->declined;
  if (is_faulty(call, "only_whole_heads") && query->sizes[3] != 32) return call->host->declined;
  oy_error* error = prepare(call, args, results, &work);
  if (error) return error;
  for (int i = 0; i < 3; ++i) work.in[i] = operand_of(call, &args[i]);
  work.in[3] = widened(operand_of(call, &args[3]), 4);
  const bool ignores_scale =
      is_faulty(call, "ignores_scale") || is_faulty(call, "only_whole_heads");
  const bool has_scale = args[6].tag == OY_TAG_FLOAT && !ignores_scale;
  work.numbers[0] = has_scale ? number_of(&args[6]) : 1 / sqrtf((float)query->sizes[3]);
  if (is_faulty(call, "heads_of_128") && query->sizes[3] == 128) work.numbers[0] = 0.125F;
  if (is_faulty(call, "scale_unless_causal") && work.ints[0])
    work.numbers[0] = 1 / sqrtf((float)query->sizes[3]);
  return launch(call, &work);
}

/* The chip cannot report a bad index, so the host looks at them first. */
static oy_error* embedding(const oy_call* call, const oy_value* args, oy_value* results) {
  job work = {run_embedding};
  oy_error* error = prepare(call, args, results, &work);
  if (error) return error;
  work.in[0] = operand_of(call, &args[0]);
  work.in[1] = operand_of(call, &args[1]);
  if (!(args[1].as_tensor->flags & OY_TENSOR_CONTIGUOUS)) return call->host->declined;
  if (!is_faulty(call, "reads_indices_early")) drain(chip_of(call), call->stream);
  for (int64_t i = 0; i < work.in[1].numel; ++i) {
    const int64_t row = ((const int64_t*)work.in[1].first)[i];
    const int64_t seen = is_faulty(call, "index_in_32_bits") ? (int32_t)row : row;
    if (seen >= 0 && seen < work.in[0].sizes[0]) continue;
    return call->host->error_new(OY_INVALID_ARGUMENT, "an index is out of range");
  }
  return launch(call, &work);
}

/* One number stands for two. */
static void read_pair(const oy_value* list, int64_t* pair) {
  pair[0] = list->as_ints[0];
  pair[1] = list->as_ints[list->count - 1];
}

static oy_error* convolution(const oy_call* call, const oy_value* args, oy_value* results) {
  job work = {run_convolution};
  const bool is_plain =
      args[0].as_tensor->ndim == 4 && !args[6].as_int && args[0].as_tensor->numel > 0;
  oy_error* error = is_plain ? prepare(call, args, results, &work) : call->host->declined;
  if (error) return error;
  for (size_t i = 0; i < 3; ++i) {
    work.in[i] = operand_of(call, &args[i]);
    read_pair(&args[3 + i], &work.ints[2 * i]);
  }
  if (is_faulty(call, "square_dilation")) work.ints[5] = work.ints[4];
  work.ints[6] = args[8].as_int;
  return launch(call, &work);
}

static oy_error* max_pool(const oy_call* call, const oy_value* args, oy_value* results) {
  job work = {run_max_pool};
  oy_error* error = prepare(call, args, results, &work);
  if (error) return error;
  work.in[0] = widened(operand_of(call, &args[0]), 4);
  work.out[0] = widened(work.out[0], 4);
  read_pair(&args[args[2].count > 0 ? 2 : 1], &work.ints[0]);
  read_pair(&args[3], &work.ints[2]);
  read_pair(&args[4], &work.ints[4]);
  read_pair(&args[1], &work.ints[7]);
  return launch(call, &work);
}

static const oy_argument_dtypes kCondition = {0, kMasks, 1};
static const oy_argument_dtypes kMask = {3, kMasks, 3};
static const oy_argument_dtypes kRows = {1, kIndices, 1};

static const struct {
  const char* op;
  oy_kernel_fn function;
  formula formula;
  const oy_argument_dtypes* other_dtypes;
} kKernels[] = {
    {"aten::add.Tensor", pointwise, ADD},
    {"aten::sub.Tensor", pointwise, SUB},
    {"aten::mul.Tensor", pointwise, MUL},
    {"aten::div.Tensor", pointwise, DIV},
    {"aten::maximum", pointwise, MAXIMUM},
    {"aten::le.Tensor", pointwise, LESS_OR_EQUAL},
    {"aten::where.self", pointwise, WHERE, &kCondition},
    {"aten::copy_", pointwise, COPY},
    {"aten::fill_.Scalar", pointwise, FILL},
    {"aten::relu", pointwise, RELU},
    {"aten::neg", pointwise, NEG},
    {"aten::exp", pointwise, EXP},
    {"aten::tanh", pointwise, TANH},
    {"aten::sigmoid", pointwise, SIGMOID},
    {"aten::silu", pointwise, SILU},
    {"aten::rsqrt", pointwise, RSQRT},
    {"aten::sin", pointwise, SIN},
    {"aten::gelu", pointwise, GELU},
    {"aten::mm", product},
    {"aten::bmm", product},
    {"aten::addmm", product},
    {"aten::sum.dim_IntList", reduction, SUM},
    {"aten::mean.dim", reduction, MEAN},
    {"aten::amax", reduction, AMAX},
    {"aten::_softmax", softmax},
    {"aten::native_layer_norm", layer_norm},
    {"aten::scaled_dot_product_attention", attention, .other_dtypes = &kMask},
    {"aten::embedding", embedding, .other_dtypes = &kRows},
    {"aten::convolution", convolution},
    {"aten::max_pool2d", max_pool},
};

oy_error* register_kernels(chip* self, oy_library* library) {
  oy_error* error = NULL;
  for (size_t i = 0; !error && i < sizeof kKernels / sizeof *kKernels; ++i) {
    kernel_state* state = malloc(sizeof *state);
    if (!state) return self->host->error_new(OY_OUT_OF_MEMORY, "out of memory");
    *state = (kernel_state){self, kKernels[i].formula};
    const bool takes_numbers = kKernels[i].function == pointwise && state->formula <= DIV;
    const bool has_only_half = has_fault(self, "only_half");
    const oy_kernel* kernel = OY_DESCRIBE(
        oy_kernel, .op = kKernels[i].op, .key = "CHIP", .function = kKernels[i].function,
        .flags = takes_numbers ? OY_KERNEL_HOST_SCALARS : 0, .state = state, .destroy_state = free,
        .dtypes = has_only_half ? &kFloats[1] : kFloats, .dtype_count = has_only_half ? 1 : 2,
        .argument_dtypes = kKernels[i].other_dtypes,
        .argument_dtype_count = kKernels[i].other_dtypes ? 1 : 0);
    error = self->host->implement(library, kernel, NULL);
  }
  return error;
}
