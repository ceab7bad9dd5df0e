/* What the chip's queues run. Each is as plain as can be, and sums in order in float32. */
#pragma once

#include "chip.h"

typedef enum formula {
  ADD,
  SUB,
  MUL,
  DIV,
  MAXIMUM,
  LESS_OR_EQUAL,
  WHERE,
  COPY,
  FILL,
  RELU,
  NEG,
  EXP,
  TANH,
  SIGMOID,
  SILU,
  RSQRT,
  SIN,
  GELU,
  GELU_TANH,
  SUM,
  MEAN,
  AMAX
} formula;

/* ints[0] is the formula, and numbers[0] its alpha or value. The inputs have the result's shape. An
 * input without memory is the number numbers[1]. */
void run_pointwise(const job* work);
/* out = beta * in[2] + alpha * in[0] @ in[1], with three dimensions each. numbers: alpha, beta. */
void run_product(const job* work);
/* The input's last ints[1] dimensions are reduced by the formula ints[0]. */
void run_reduction(const job* work);
/* Along the last dimension. */
void run_softmax(const job* work);
/* Over the last ints[0] elements, with the epsilon numbers[0]. */
void run_layer_norm(const job* work);
/* in: query, key, value and mask, with four dimensions each. ints[0]: causal. numbers[0]: scale. */
void run_attention(const job* work);
/* in: table, indices. */
void run_embedding(const job* work);
/* in: images, weight, bias. ints: two each of stride, padding and dilation, and the groups. */
void run_convolution(const job* work);
/* ints: the same but for the groups, and then two of the window. */
void run_max_pool(const job* work);
