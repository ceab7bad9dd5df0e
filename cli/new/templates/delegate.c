/* @NAME@: a graph compiler as a backend. compile() turns a part into instructions, and run() is the
 * machine that follows them: put your own in their place. <opyard/delegate.h> is the reference. */
#include <opyard/delegate.h>
#include <stdlib.h>
#include <string.h>

enum { kMaxRank = 8 };
typedef enum { kNoOpcode, kCopy, kAdd, kMul, kRelu, kMatmul } opcode;
typedef enum { kInput, kOutput, kConstant, kScratch } area;

/* Where an instruction finds a tensor, and how it steps through it. */
typedef struct {
  area area;
  int64_t place; /* which input or output, or else the first float in the area */
  int64_t offset;
  int64_t strides[kMaxRank];
} operand;

typedef struct {
  opcode code;
  int32_t rank;
  int64_t sizes[kMaxRank]; /* of the result */
  int64_t count;
  int64_t depth; /* of a matrix product */
  operand result, a, b;
} instruction;

/* One block without pointers, so that it is its own blob. The constants follow the instructions. */
typedef struct {
  size_t bytes;
  int64_t scratch_floats;
  uint32_t length;
  instruction code[];
} program;

static const oy_dtype kFloat32 = OY_FLOAT32;

static float* constants_of(program* compiled) { return (float*)&compiled->code[compiled->length]; }

/* ---- Which nodes -------------------------------------------------------------------------- */

static opcode opcode_of(const oy_node* node) {
  /* In the order of the opcodes. aten::as_strided stands for every view that is refused. */
  static const char* const kNames[] = {
      "", "aten::as_strided", "aten::add.Tensor", "aten::mul.Tensor", "aten::relu", "aten::mm"};
  opcode code = kMatmul;
  while (code != kNoOpcode && strcmp(node->op->name, kNames[code]) != 0) --code;
  return code;
}

static int fits(const oy_tensor* tensor) {
  const int is_number = (tensor->flags & OY_TENSOR_WRAPPED_NUMBER) != 0; /* the 2 of x * 2 */
  return tensor->ndim <= kMaxRank && (is_number || oy_dtype_equal(tensor->dtype, kFloat32));
}

static int is_one(oy_value number) {
  return number.tag == OY_TAG_FLOAT ? number.as_float == 1 : number.as_int == 1;
}

/* It starts no hardware, so that any machine can audit a model. Users read its messages. */
static oy_error* select_node(void* self, const oy_graph* graph, const oy_node* node) {
  (void)self;
  const oy_host* host = graph->host;
  const opcode code = opcode_of(node);
  if (code == kNoOpcode) return host->error_new(OY_NOT_IMPLEMENTED, "it has no instruction");
  const oy_tensor* result = node->results[0].as_tensor;
  int all_fit = fits(result) && oy_dtype_equal(result->dtype, kFloat32);
  for (uint32_t i = 0; i < node->schema->argument_count; ++i) {
    if (node->arguments[i].tag == OY_TAG_TENSOR) all_fit &= fits(node->arguments[i].as_tensor);
  }
  if (!all_fit) {
    return oy_error_printf(host, OY_NOT_IMPLEMENTED, "only float32 in up to %d dimensions",
                           kMaxRank);
  }
  if (code != kAdd || is_one(node->arguments[2])) return NULL;
  return host->error_new(OY_NOT_IMPLEMENTED, "alpha is not 1");
}

/* ---- The compiler ------------------------------------------------------------------------- */

/* A plain number is a float64, an int64 or a bool. Every other constant here is float32. */
static void copy_constant(const oy_tensor* tensor, float* to) {
  if (!(tensor->flags & OY_TENSOR_WRAPPED_NUMBER)) {
    if (tensor->numel > 0) memcpy(to, tensor->data, (size_t)tensor->numel * sizeof(float));
  } else if (tensor->dtype.code == OY_DTYPE_FLOAT) {
    *to = (float)*(const double*)tensor->data;
  } else if (tensor->dtype.code == OY_DTYPE_INT) {
    *to = (float)*(const int64_t*)tensor->data;
  } else {
    *to = *(const uint8_t*)tensor->data;
  }
}

/* Gives each variable a place. A real compiler would use one again once its last reader is done. */
static void assign_places(const oy_graph* part, operand* homes, program* compiled) {
  for (uint32_t i = 0; i < part->variable_count; ++i) homes[i].area = kScratch;
  for (uint32_t i = 0; i < part->input_count; ++i) {
    homes[part->inputs[i]->index] = (operand){.area = kInput, .place = i};
  }
  for (uint32_t i = 0; i < part->output_count; ++i) {
    homes[part->outputs[i]->index] = (operand){.area = kOutput, .place = i};
  }
  int64_t constant_floats = 0;
  for (uint32_t i = 0; i < part->variable_count; ++i) {
    const oy_tensor* tensor = part->variables[i]->value.as_tensor;
    if (part->variables[i]->flags & OY_VARIABLE_CONSTANT) {
      homes[i] = (operand){.area = kConstant, .place = constant_floats};
      copy_constant(tensor, constants_of(compiled) + constant_floats);
      constant_floats += tensor->numel;
    } else if (homes[i].area == kScratch) {
      homes[i].place = compiled->scratch_floats;
      compiled->scratch_floats += tensor->numel;
    }
  }
}

/* Broadcasts it to `rank` dimensions. Every tensor of a graph is contiguous. */
static operand operand_for(const oy_graph* part, const operand* homes, oy_value value, int rank) {
  operand found = homes[part->variable_of(part, value)->index];
  const oy_tensor* tensor = value.as_tensor;
  for (int back = 1; back <= rank && back <= tensor->ndim; ++back) {
    const int dim = tensor->ndim - back;
    found.strides[rank - back] = tensor->sizes[dim] == 1 ? 0 : tensor->strides[dim];
  }
  return found;
}

static void emit(const oy_graph* part, const operand* homes, const oy_node* node, instruction* to) {
  const oy_value* arguments = node->arguments;
  const oy_tensor* result = node->results[0].as_tensor;
  to->code = opcode_of(node);
  to->rank = result->ndim;
  to->count = result->numel;
  for (int dim = 0; dim < to->rank; ++dim) to->sizes[dim] = result->sizes[dim];
  to->result = operand_for(part, homes, node->results[0], to->rank);
  to->a = operand_for(part, homes, arguments[0], to->rank);
  if (to->code == kCopy) {
    for (int dim = 0; dim < to->rank; ++dim) to->a.strides[dim] = arguments[2].as_ints[dim];
    to->a.offset = arguments[3].as_int;
  }
  const int is_unary = to->code == kCopy || to->code == kRelu;
  to->b = is_unary ? to->a : operand_for(part, homes, arguments[1], to->rank);
  if (to->code == kMatmul) to->depth = arguments[0].as_tensor->sizes[1];
}

/* Sizes are plain numbers: the host has the part compiled again for others. The constants are
 * copied, so the host can free them. */
static oy_error* compile(void* self, const oy_graph* part, void** out) {
  (void)self;
  size_t bytes = sizeof(program) + (part->node_count * sizeof(instruction));
  for (uint32_t i = 0; i < part->variable_count; ++i) {
    const oy_variable* variable = part->variables[i];
    if (!(variable->flags & OY_VARIABLE_CONSTANT)) continue;
    bytes += (size_t)variable->value.as_tensor->numel * sizeof(float);
  }
  program* compiled = calloc(1, bytes);
  operand* homes = calloc(part->variable_count + 1, sizeof(operand));
  if (!compiled || !homes) {
    free(compiled);
    free(homes);
    return part->host->error_new(OY_OUT_OF_MEMORY, "out of memory");
  }
  compiled->bytes = bytes;
  compiled->length = part->node_count;
  assign_places(part, homes, compiled);
  for (uint32_t i = 0; i < part->node_count; ++i)
    emit(part, homes, part->nodes[i], &compiled->code[i]);
  free(homes);
  *out = compiled;
  return NULL;
}

static void release(void* self, void* compiled) {
  (void)self;
  free(compiled);
}

/* ---- The machine -------------------------------------------------------------------------- */

static void multiply(const instruction* step, const float* a, const float* b, float* result) {
  const int64_t columns = step->sizes[1];
  for (int64_t i = 0; i < step->count; ++i) {
    const float* row = a + (i / columns * step->depth);
    double sum = 0;
    for (int64_t k = 0; k < step->depth; ++k)
      sum += (double)row[k] * b[(k * columns) + (i % columns)];
    result[i] = (float)sum;
  }
}

static void map_elements(const instruction* step, const float* a, const float* b, float* result) {
  for (int64_t i = 0; i < step->count; ++i) {
    int64_t in_a = step->a.offset;
    int64_t in_b = step->b.offset;
    int64_t rest = i;
    for (int dim = step->rank - 1; dim >= 0; rest /= step->sizes[dim--]) {
      in_a += rest % step->sizes[dim] * step->a.strides[dim];
      in_b += rest % step->sizes[dim] * step->b.strides[dim];
    }
    const float x = a[in_a];
    if (step->code == kAdd || step->code == kMul) {
      result[i] = step->code == kAdd ? x + b[in_b] : x * b[in_b];
    } else {
      result[i] = step->code == kRelu && x < 0 ? 0 : x; /* NaN stays NaN */
    }
  }
}

/* An ordinary kernel. Several threads may run one part at once, so each has its own scratch. */
static oy_error* run(const oy_call* call, const oy_value* arguments, oy_value* results) {
  program* compiled = call->state;
  oy_error* error = call->host->prepare_results(call, arguments, results);
  if (error) return error;
  float* scratch = calloc((size_t)compiled->scratch_floats + 1, sizeof(float));
  if (!scratch) return call->host->error_new(OY_OUT_OF_MEMORY, "out of memory");
  for (uint32_t i = 0; i < compiled->length; ++i) {
    const instruction* step = &compiled->code[i];
    const operand* operands[] = {&step->a, &step->b, &step->result};
    float* data[3];
    for (int k = 0; k < 3; ++k) {
      const area in = operands[k]->area;
      const int64_t place = operands[k]->place;
      data[k] = in == kConstant  ? constants_of(compiled) + place
                : in == kScratch ? scratch + place
                                 : (in == kInput ? arguments : results)[place].as_tensor->data;
    }
    (step->code == kMatmul ? multiply : map_elements)(step, data[0], data[1], data[2]);
  }
  free(scratch);
  return NULL;
}

/* ---- Blobs: the host names, checks and stores them ---------------------------------------- */

static oy_error* save(void* self, void* compiled, oy_tensor** blob) {
  const oy_host* host = self;
  const int64_t bytes = (int64_t)((const program*)compiled)->bytes;
  const oy_tensor_spec spec = {sizeof spec, .sizes = &bytes, .ndim = 1, .dtype = OY_UINT8};
  oy_error* error = host->tensor_new(&spec, blob);
  if (!error) memcpy((*blob)->data, compiled, (size_t)bytes);
  return error;
}

static oy_error* load(void* self, const oy_graph* part, oy_tensor* blob, void** out) {
  (void)self;
  void* compiled = malloc((size_t)blob->numel);
  if (!compiled) return part->host->error_new(OY_OUT_OF_MEMORY, "out of memory");
  *out = memcpy(compiled, blob->data, (size_t)blob->numel);
  return NULL;
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  return oy_add_delegate(library, .self = (void*)host, .select = select_node, .compile = compile,
                         .run = run, .release = release, .save = save, .load = load);
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "@NAME@", .version = "0.1",
                                   .open = open_plugin};
  return &plugin;
}
