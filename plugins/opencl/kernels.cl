// Built once for each element type in use, with these macros:
//   ELEMENT     the type of results
//   WRAPPING    the type to calculate in: unsigned for integers, so that they wrap
//   FLOATING    defined if ELEMENT is float or double
//   HAS_DOUBLE  defined if the device has double

#ifdef HAS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// ---- Operands; operands.hpp has the host's side of each type -----------------------------------

#define MAX_DIMS 8
#define MAX_GROUP 64

typedef struct {
  long count;
  long rank;
  long sizes[MAX_DIMS];
  long strides[MAX_DIMS][3];
  long offsets[3];
} Walk;

typedef union {
  ulong bits;
  ELEMENT value;
} Number;

enum { NUMBER, SAME, INT32, INT64, FLOAT32, FLOAT64, FLOAT16, BFLOAT16, BOOL };

typedef struct {
  long kind;
  Number number;
} Source;

// Where the element `index` of the walk lies in each of its three operands.
long3 locate(const Walk* walk, long index) {
  long3 at = vload3(0, walk->offsets);
  const int last = walk->rank - 1;
  for (int dim = 0; dim < last; ++dim) {
    at += index % walk->sizes[dim] * vload3(0, walk->strides[dim]);
    index /= walk->sizes[dim];
  }
  return at + index * vload3(0, walk->strides[last]);
}

ELEMENT fetch(global const void* data, Source source, long at) {
  switch (source.kind) {
    case SAME: return ((global const ELEMENT*)data)[at];
    case INT32: return ((global const int*)data)[at];
    case INT64: return ((global const long*)data)[at];
    case FLOAT32: return ((global const float*)data)[at];
#ifdef HAS_DOUBLE
    case FLOAT64: return ((global const double*)data)[at];
#endif
    case FLOAT16: return vload_half(at, (global const half*)data);
    case BFLOAT16: return as_float((uint)((global const ushort*)data)[at] << 16);
    case BOOL: return ((global const uchar*)data)[at] != 0;
    default: return source.number.value;
  }
}

// ---- Pointwise ---------------------------------------------------------------------------------

#define POINTWISE(name, expression)                                                            \
  kernel void name(Walk walk, global ELEMENT* out, global const void* a_data, Source a_source, \
                   global const void* b_data, Source b_source, Number parameter) {             \
    if (get_global_id(0) >= walk.count) return;                                                \
    const long3 at = locate(&walk, get_global_id(0));                                          \
    const ELEMENT a = fetch(a_data, a_source, at.y);                                           \
    const ELEMENT b = fetch(b_data, b_source, at.z);                                           \
    out[at.x] = expression;                                                                    \
  }

POINTWISE(map_copy, a)
POINTWISE(map_add, (WRAPPING)a + (WRAPPING)parameter.value * (WRAPPING)b)
POINTWISE(map_sub, (WRAPPING)a - (WRAPPING)parameter.value * (WRAPPING)b)
POINTWISE(map_mul, (WRAPPING)a * (WRAPPING)b)
POINTWISE(map_relu, a <= 0 ? 0 : a)  // keeps NaN, which max() would drop

#ifdef FLOATING
POINTWISE(map_div, a / b)
POINTWISE(map_exp, exp(a))
// Both avoid 1 + erf(x) and 1 + tanh(x), which lose all digits for negative x.
POINTWISE(map_gelu, 0.5 * a * erfc(-0.70710678118654752440 * a))
POINTWISE(map_gelu_tanh, a / (1 + exp(-1.59576912160573071176 * a * (1 + 0.044715 * a * a))))
#endif

// Casts to the dtypes that the device does not compute in.
#define NARROWING(name, type, store)                                                        \
  kernel void name(Walk walk, global type* out, global const void* a_data, Source a_source, \
                   global const void* b_data, Source b_source, Number parameter) {          \
    if (get_global_id(0) >= walk.count) return;                                             \
    const long3 at = locate(&walk, get_global_id(0));                                       \
    const ELEMENT a = fetch(a_data, a_source, at.y);                                        \
    store;                                                                                  \
  }

// To the nearest, and from a tie to the even one.
ushort bfloat16_of(float value) {
  const uint bits = as_uint(value);
  return isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

NARROWING(map_to_float16, half, vstore_half_rte((float)a, at.x, out))
NARROWING(map_to_bfloat16, ushort, out[at.x] = bfloat16_of(a))
NARROWING(map_to_bool, uchar, out[at.x] = a != 0)

// ---- Along dimensions --------------------------------------------------------------------------

// Splits each result of `kept` into `parts` sums over `reduced`, which lie side by side in `out`.
kernel void sum_parts(Walk kept, Walk reduced, long parts, global ELEMENT* out,
                      global const void* data, Source source) {
  const long result = get_global_id(0) / parts;
  const long part = get_global_id(0) % parts;
  if (result >= kept.count) return;
  const long3 at = locate(&kept, result);
  WRAPPING total = 0;
  for (long i = part; i < reduced.count; i += parts) {
    total += fetch(data, source, at.y + locate(&reduced, i).x);
  }
  out[at.x * parts + part] = total;
}

#ifdef FLOATING
// The largest or the sum of a work-group's values. Its size is a power of two.
ELEMENT combine(local ELEMENT* room, ELEMENT value, bool largest) {
  const int lane = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  room[lane] = value;
  for (int width = get_local_size(0) / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < width) {
      room[lane] = largest ? fmax(room[lane], room[lane + width]) : room[lane] + room[lane + width];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return room[0];
}

// One work-group for each row. fmax() drops a NaN, which then spreads through the sum.
kernel void softmax_rows(Walk rows, long row_length, global ELEMENT* out, long out_step,
                         global const ELEMENT* in, long in_step) {
  local ELEMENT room[MAX_GROUP];
  const long3 at = locate(&rows, get_group_id(0));
  const long first = get_local_id(0);
  const long lanes = get_local_size(0);
  out += at.x;
  in += at.y;

  ELEMENT top = -INFINITY;
  for (long i = first; i < row_length; i += lanes) top = fmax(top, in[i * in_step]);
  top = combine(room, top, true);

  // Kahan's summation, as a row may be of any length.
  ELEMENT total = 0;
  ELEMENT excess = 0;
  for (long i = first; i < row_length; i += lanes) {
    const ELEMENT power = exp(in[i * in_step] - top);
    const ELEMENT term = power - excess;
    const ELEMENT next = total + term;
    excess = next - total - term;
    total = next;
    out[i * out_step] = power;
  }
  total = combine(room, total, false);

  for (long i = first; i < row_length; i += lanes) out[i * out_step] /= total;
}
#endif
