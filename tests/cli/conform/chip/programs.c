#include "programs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static float from_half(uint16_t half) {
  const uint32_t rest = half & 0x7FFFU;
  const uint32_t bits = (rest << 13U) + (112U << 23U);
  float size = (float)rest * 0x1p-24F;
  if (rest >= 0x400) memcpy(&size, &bits, sizeof size);
  if (rest >= 0x7C00) size = rest == 0x7C00 ? INFINITY : NAN;
  return half & 0x8000U ? -size : size;
}

static uint16_t to_half(float value) {
  const uint32_t sign = signbit(value) ? 0x8000 : 0;
  const float size = fabsf(value);
  if (isnan(value)) return 0x7E00;
  if (size >= 65520) return (uint16_t)(sign | 0x7C00U);
  if (size < 0x1p-14F) return (uint16_t)(sign | (uint32_t)rintf(size * 0x1p24F));
  uint32_t bits = 0;
  memcpy(&bits, &size, sizeof bits);
  return (uint16_t)(sign | ((bits - (112U << 23U) + 0xFFF + ((bits >> 13U) & 1U)) >> 13U));
}

static bool is_half(const operand* x) { return x->dtype.bits == 16; }

static float load(const operand* x, int64_t at) {
  if (x->dtype.bits == 32) return ((const float*)x->first)[at];
  return is_half(x) ? from_half(((const uint16_t*)x->first)[at]) : (float)x->first[at];
}

static void store(const operand* x, int64_t at, float value) {
  if (x->dtype.bits == 32) {
    ((float*)x->first)[at] = value;
  } else if (is_half(x)) {
    ((uint16_t*)x->first)[at] = to_half(value);
  } else {
    x->first[at] = (char)(value != 0);
  }
}

/* Of the element that is at `index` in row-major order. */
static int64_t place_of(const operand* x, int64_t index) {
  int64_t place = 0;
  for (int32_t dim = x->ndim - 1; dim > 0; --dim) {
    place += index % x->sizes[dim] * x->strides[dim];
    index /= x->sizes[dim];
  }
  return x->ndim > 0 ? place + (index * x->strides[0]) : 0;
}

static float get(const operand* x, int64_t index) { return load(x, place_of(x, index)); }

static void put(const operand* x, int64_t index, float value) {
  store(x, place_of(x, index), value);
}

static int64_t place_at(const operand* x, int64_t a, int64_t b, int64_t c, int64_t d) {
  return (a * x->strides[0]) + (b * x->strides[1]) + (c * x->strides[2]) + (d * x->strides[3]);
}

static float larger(float a, float b) { return isnan(a) || a > b ? a : b; }

static float apply(formula which, const float* x, float number) {
  switch (which) {
    case ADD:
      return x[0] + (number * x[1]);
    case SUB:
      return x[0] - (number * x[1]);
    case MUL:
      return x[0] * x[1];
    case DIV:
      return x[0] / x[1];
    case MAXIMUM:
      return larger(x[0], x[1]);
    case LESS_OR_EQUAL:
      return x[0] <= x[1] ? 1 : 0;
    case WHERE:
      return x[0] != 0 ? x[1] : x[2];
    case FILL:
      return number;
    case RELU:
      return larger(x[0], 0);
    case NEG:
      return -x[0];
    case EXP:
      return expf(x[0]);
    case TANH:
      return tanhf(x[0]);
    case SIGMOID:
      return 1 / (1 + expf(-x[0]));
    case SILU:
      return x[0] / (1 + expf(-x[0]));
    case RSQRT:
      return 1 / sqrtf(x[0]);
    case SIN:
      return sinf(x[0]);
    case GELU:
      return x[0] / 2 * (1 + erff(x[0] * 0.70710678F));
    case GELU_TANH:
      return x[0] / 2 * (1 + tanhf(0.79788456F * (x[0] + (0.044715F * x[0] * x[0] * x[0]))));
    default:
      return x[0];
  }
}

void run_pointwise(const job* work) {
  const chip* self = work->chip;
  const operand* out = &work->out[0];
  float number = work->numbers[1];
  if (work->pointer) number = (float)*(const double*)work->pointer;
  if (has_fault(self, "constant_register")) number = self->constant;
  const bool flushes = is_half(out) && has_fault(self, "flushes_denormals");
  const int64_t count = has_fault(self, "grid_limit") ? INT64_C(65535) * 64 : INT64_MAX;
  for (int64_t i = 0; i < out->numel && i < count; ++i) {
    float x[3] = {0};
    for (int64_t k = 0; k < work->ints[1]; ++k)
      x[k] = work->in[k].first ? get(&work->in[k], i) : number;
    const float value = apply((formula)work->ints[0], x, work->numbers[0]);
    put(out, i, flushes && fabsf(value) < 0x1p-14F ? 0 : value);
  }
}

void run_product(const job* work) {
  const operand *a = &work->in[0], *b = &work->in[1], *out = &work->out[0];
  int64_t inner = a->sizes[2];
  if (has_fault(work->chip, "short_inner") && inner > 2048) inner = 2048;
  if (has_fault(work->chip, "last_whole_tile") && inner >= 128 && inner % 128 == 0) inner -= 128;
  const bool rounds = is_half(out) && has_fault(work->chip, "half_accumulator") && inner > 64;
  for (int64_t index = 0; index < out->numel; ++index) {
    const int64_t row = index / out->sizes[2], batch = row / out->sizes[1];
    const int64_t left = place_at(a, batch, row % out->sizes[1], 0, 0);
    const int64_t right = place_at(b, batch, 0, index % out->sizes[2], 0);
    float sum = 0;
    for (int64_t k = 0; k < inner; ++k) {
      sum += load(a, left + (k * a->strides[2])) * load(b, right + (k * b->strides[1]));
      if (rounds) sum = from_half(to_half(sum));
    }
    const float beta = work->numbers[1];
    put(out, index, (work->numbers[0] * sum) + (beta != 0 ? beta * get(&work->in[2], index) : 0));
  }
}

void run_reduction(const job* work) {
  const operand* in = &work->in[0];
  const formula which = (formula)work->ints[0];
  const float least = has_fault(work->chip, "max_from_zero") ? 0 : -INFINITY;
  int64_t width = 1;
  for (int64_t i = 0; i < work->ints[1]; ++i) width *= in->sizes[in->ndim - 1 - i];
  for (int64_t row = 0; row < work->out[0].numel; ++row) {
    float total = which == AMAX ? least : 0;
    for (int64_t i = 0; i < width; ++i) {
      const float x = get(in, (row * width) + i);
      total = which == AMAX ? larger(total, x) : total + x;
    }
    put(&work->out[0], row, which == MEAN ? total / (float)width : total);
  }
}

void run_softmax(const job* work) {
  const operand* in = &work->in[0];
  const int64_t width = in->sizes[in->ndim - 1];
  const int64_t rows = has_fault(work->chip, "rows_in_16_bits") ? 65535 : INT64_MAX;
  const int64_t searched = has_fault(work->chip, "partial_maximum") && width > 1024 ? 1024 : width;
  for (int64_t row = 0; row * width < in->numel && row < rows; ++row) {
    float most = -INFINITY;
    float sum = 0;
    for (int64_t i = 0; i < searched; ++i) most = larger(most, get(in, (row * width) + i));
    for (int64_t i = row * width; i < (row + 1) * width; ++i) sum += expf(get(in, i) - most);
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      put(&work->out[0], i, expf(get(in, i) - most) / sum);
    }
  }
}

void run_layer_norm(const job* work) {
  const operand *in = &work->in[0], *weight = &work->in[1], *bias = &work->in[2];
  const int64_t width = work->ints[0];
  const bool has_one_pass = has_fault(work->chip, "one_pass_variance");
  const bool has_bias =
      bias->first && (weight->first || !has_fault(work->chip, "bias_needs_weight"));
  for (int64_t row = 0; row * width < in->numel; ++row) {
    float mean = 0;
    float squares = 0;
    for (int64_t i = 0; i < width; ++i) mean += get(in, (row * width) + i);
    mean /= (float)width;
    for (int64_t i = 0; i < width; ++i) {
      const float x = get(in, (row * width) + i) - (has_one_pass ? 0 : mean);
      squares += x * x;
    }
    const float variance = (squares / (float)width) - (has_one_pass ? mean * mean : 0);
    const float scale = 1 / sqrtf(larger(variance, 0) + work->numbers[0]);
    for (int64_t i = 0; i < width; ++i) {
      const float x = (get(in, (row * width) + i) - mean) * scale;
      put(&work->out[0], (row * width) + i,
          (weight->first ? x * get(weight, i) : x) + (has_bias ? get(bias, i) : 0));
    }
    put(&work->out[1], row, mean);
    put(&work->out[2], row, scale);
  }
}

/* Turns one query's scores into weights that are yet to be divided by the sum that it gives. */
static float weigh_keys(const job* work, int64_t batch, int64_t head, int64_t row, float* weights) {
  const operand *query = &work->in[0], *key = &work->in[1], *mask = &work->in[3];
  const int64_t shared = head / (query->sizes[1] / key->sizes[1]);
  float most = -INFINITY;
  float sum = 0;
  for (int64_t j = 0; j < key->sizes[2]; ++j) {
    float score = 0;
    for (int64_t e = 0; e < key->sizes[3]; ++e) {
      score += load(query, place_at(query, batch, head, row, e)) *
               load(key, place_at(key, batch, shared, j, e));
    }
    score *= work->numbers[0];
    const float bias = mask->first ? load(mask, place_at(mask, batch, head, row, j)) : 0;
    const bool is_bool = mask->first && mask->dtype.bits == 8;
    const bool is_hidden = (work->ints[0] && j > row) || (is_bool && bias == 0);
    weights[j] = is_hidden ? -INFINITY : score + (is_bool ? 0 : bias);
    most = larger(most, weights[j]);
  }
  if (most == -INFINITY && !has_fault(work->chip, "masked_row")) most = 0;
  for (int64_t j = 0; j < key->sizes[2]; ++j) sum += weights[j] = expf(weights[j] - most);
  return sum == 0 ? 1 : sum;
}

void run_attention(const job* work) {
  const operand *value = &work->in[2], *out = &work->out[0];
  float* weights = malloc((value->sizes[2] + 1) * sizeof *weights);
  if (!weights) abort();
  for (int64_t line = 0; line * out->sizes[3] < out->numel; ++line) {
    const int64_t row = line % out->sizes[2], head = line / out->sizes[2] % out->sizes[1];
    const int64_t batch = line / out->sizes[2] / out->sizes[1];
    const int64_t shared = head / (out->sizes[1] / value->sizes[1]);
    const float sum = weigh_keys(work, batch, head, row, weights);
    for (int64_t e = 0; e < out->sizes[3]; ++e) {
      float total = 0;
      for (int64_t j = 0; j < value->sizes[2]; ++j) {
        total += weights[j] * load(value, place_at(value, batch, shared, j, e));
      }
      store(out, place_at(out, batch, head, row, e), total / sum);
    }
  }
  free(weights);
}

void run_embedding(const job* work) {
  const operand *table = &work->in[0], *indices = &work->in[1];
  const int64_t width = table->sizes[1];
  const int64_t mask = has_fault(work->chip, "index_in_16_bits") ? 0xFFFF : INT64_MAX;
  for (int64_t i = 0; i < indices->numel; ++i) {
    const int64_t row = ((const int64_t*)indices->first)[place_of(indices, i)] & mask;
    for (int64_t j = 0; j < width && row < table->sizes[0]; ++j) {
      put(&work->out[0], (i * width) + j, load(table, place_at(table, row, j, 0, 0)));
    }
  }
}

/* Where an element of a window lies in its plane, or -1 if that is in the padding. */
static int64_t place_in_plane(const job* work, int64_t index, int64_t i, int64_t j) {
  const operand *in = &work->in[0], *out = &work->out[0];
  const int64_t* ints = work->ints;
  const int64_t y = (index / out->sizes[3] % out->sizes[2] * ints[0]) - ints[2] + (i * ints[4]);
  const int64_t x = (index % out->sizes[3] * ints[1]) - ints[3] + (j * ints[5]);
  const bool is_inside = y >= 0 && y < in->sizes[2] && x >= 0 && x < in->sizes[3];
  return is_inside ? place_at(in, 0, 0, y, x) : -1;
}

void run_convolution(const job* work) {
  const operand *in = &work->in[0], *weight = &work->in[1], *out = &work->out[0];
  for (int64_t index = 0; index < out->numel; ++index) {
    const int64_t plane = index / (out->sizes[2] * out->sizes[3]), filter = plane % out->sizes[1];
    const int64_t first = filter / (out->sizes[1] / work->ints[6]) * weight->sizes[1];
    float sum = 0;
    for (int64_t tap = 0; tap < weight->sizes[2] * weight->sizes[3]; ++tap) {
      const int64_t i = tap / weight->sizes[3], j = tap % weight->sizes[3];
      const int64_t place = place_in_plane(work, index, i, j);
      for (int64_t c = 0; place >= 0 && c < weight->sizes[1]; ++c) {
        sum += load(in, place + place_at(in, plane / out->sizes[1], first + c, 0, 0)) *
               load(weight, place_at(weight, filter, c, i, j));
      }
    }
    put(out, index, sum + (work->in[2].first ? get(&work->in[2], filter) : 0));
  }
}

void run_max_pool(const job* work) {
  const operand *in = &work->in[0], *out = &work->out[0];
  for (int64_t index = 0; index < out->numel; ++index) {
    const int64_t plane = index / (out->sizes[2] * out->sizes[3]);
    const int64_t first = place_at(in, plane / out->sizes[1], plane % out->sizes[1], 0, 0);
    float most = -INFINITY;
    for (int64_t tap = 0; tap < work->ints[7] * work->ints[8]; ++tap) {
      const int64_t place = place_in_plane(work, index, tap / work->ints[8], tap % work->ints[8]);
      if (place >= 0) most = larger(most, load(in, first + place));
    }
    put(out, index, most);
  }
}
