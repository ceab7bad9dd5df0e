/* A simulated accelerator: its memory is behind opaque handles, it computes in float16 and float32,
 * and a thread works through each of its queues. It is right unless the option `fault` names a
 * mistake to make. The option `streams` gives it streams and events. */
#pragma once

#include <opyard/device.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { CHIP_MAX_DIMS = 8, CHIP_MAX_BLOCKS = 1 << 16, CHIP_SCRATCH_BYTES = 1 << 22 };

typedef struct chip chip;
typedef struct queue queue;

/* A tensor as the hardware sees it. */
typedef struct operand {
  char* first;
  oy_dtype dtype;
  int32_t ndim;
  int64_t numel;
  int64_t sizes[CHIP_MAX_DIMS];
  int64_t strides[CHIP_MAX_DIMS];
} operand;

typedef struct job {
  void (*run)(const struct job* job);
  chip* chip;
  operand out[3];
  operand in[4];
  float numbers[2];
  int64_t ints[9];
  const void* pointer;
  struct job* next;
} job;

struct chip {
  const oy_host* host;
  const oy_value* fault;
  pthread_mutex_t lock; /* guards the table of blocks */
  char* blocks[CHIP_MAX_BLOCKS];
  size_t next_block;
  queue* main_queue;
  queue* matrix_queue; /* only a faulty chip uses these four */
  char* scratch;
  _Atomic(float) constant;
  atomic_bool is_lost;
};

bool has_fault(const chip* self, const char* name);
char* address_of(const chip* self, const void* handle);

/* `stream` may be NULL. */
void enqueue(chip* self, void* stream, job work);
void drain(chip* self, void* stream);

oy_device_driver chip_driver(chip* self, bool has_streams);
oy_error* register_kernels(chip* self, oy_library* library);
