/* The chip's memory, queues and events. */
#include <stdlib.h>
#include <string.h>

#include "../fault_option.h"
#include "chip.h"

enum { QUEUE_DEPTH = 256, DMA_BYTES = 16 << 20, BOUNCE_BYTES = 1 << 17 };

struct queue {
  pthread_mutex_t lock;
  pthread_cond_t has_work;
  pthread_cond_t has_progressed;
  pthread_t thread;
  job* first;
  job* last;
  uint64_t enqueued;
  uint64_t started;
  uint64_t finished;
  bool is_closing;
  bool is_default;
};

typedef struct event {
  queue* of;
  uint64_t position;
} event;

bool has_fault(const chip* self, const char* name) { return is_named(self->fault, name); }

char* address_of(const chip* self, const void* handle) { return self->blocks[(uintptr_t)handle]; }

static void* work_through(void* argument) {
  queue* line = argument;
  pthread_mutex_lock(&line->lock);
  while (line->first || !line->is_closing) {
    job* next = line->first;
    if (!next) {
      pthread_cond_wait(&line->has_work, &line->lock);
      continue;
    }
    line->first = next->next;
    ++line->started;
    const bool tells_at_once = has_fault(next->chip, "early_synchronize");
    pthread_mutex_unlock(&line->lock);
    if (tells_at_once) pthread_cond_broadcast(&line->has_progressed);
    next->run(next);
    free(next);
    pthread_mutex_lock(&line->lock);
    ++line->finished;
    pthread_cond_broadcast(&line->has_progressed);
  }
  pthread_mutex_unlock(&line->lock);
  return NULL;
}

static queue* new_queue(void) {
  queue* line = calloc(1, sizeof *line);
  if (!line) abort();
  pthread_mutex_init(&line->lock, NULL);
  pthread_cond_init(&line->has_work, NULL);
  pthread_cond_init(&line->has_progressed, NULL);
  if (pthread_create(&line->thread, NULL, work_through, line) != 0) abort();
  return line;
}

static void free_queue(queue* line) {
  if (!line) return;
  pthread_mutex_lock(&line->lock);
  line->is_closing = true;
  pthread_cond_signal(&line->has_work);
  pthread_mutex_unlock(&line->lock);
  pthread_join(line->thread, NULL);
  free(line);
}

static queue* queue_of(const chip* self, void* stream) {
  return stream ? stream : self->main_queue;
}

void enqueue(chip* self, void* stream, job work) {
  queue* line = queue_of(self, stream);
  job* copy = malloc(sizeof *copy);
  if (!copy) abort();
  *copy = work;
  copy->chip = self;
  pthread_mutex_lock(&line->lock);
  const bool drops = has_fault(self, "full_queue");
  if (has_fault(self, "lost_for_good") && line->enqueued - line->finished >= 100)
    self->is_lost = true;
  while (line->enqueued - line->finished >= QUEUE_DEPTH && !drops) {
    pthread_cond_wait(&line->has_progressed, &line->lock);
  }
  if (line->enqueued - line->finished >= QUEUE_DEPTH) {
    free(copy);
  } else {
    *(line->first ? &line->last->next : &line->first) = copy;
    line->last = copy;
    ++line->enqueued;
  }
  pthread_mutex_unlock(&line->lock);
  pthread_cond_signal(&line->has_work);
}

static event position_of(queue* line) {
  pthread_mutex_lock(&line->lock);
  const event now = {line, line->enqueued};
  pthread_mutex_unlock(&line->lock);
  return now;
}

static void wait_for(event until, bool only_until_started) {
  queue* line = until.of;
  pthread_mutex_lock(&line->lock);
  while ((only_until_started ? line->started : line->finished) < until.position) {
    pthread_cond_wait(&line->has_progressed, &line->lock);
  }
  pthread_mutex_unlock(&line->lock);
}

void drain(chip* self, void* stream) { wait_for(position_of(queue_of(self, stream)), false); }

static oy_error* start(void* state, int32_t* count) {
  chip* self = state;
  *count = 1;
  self->main_queue = new_queue();
  if (has_fault(self, "two_engines")) self->matrix_queue = new_queue();
  self->scratch = malloc(CHIP_SCRATCH_BYTES);
  return NULL;
}

static void destroy(void* state) {
  chip* self = state;
  free_queue(self->main_queue);
  free_queue(self->matrix_queue);
  free(self->scratch);
  free(self);
}

static oy_error* allocate(void* state, int32_t index, size_t bytes, void** block) {
  (void)index;
  chip* self = state;
  char* memory = malloc(bytes);
  size_t handle = 0;
  pthread_mutex_lock(&self->lock);
  for (size_t tries = 0; memory && !handle && tries < CHIP_MAX_BLOCKS; ++tries) {
    self->next_block = (self->next_block + 1) % CHIP_MAX_BLOCKS;
    if (!self->blocks[self->next_block]) handle = self->next_block;
  }
  if (handle) self->blocks[handle] = memory;
  pthread_mutex_unlock(&self->lock);
  *block = (void*)handle; /* NOLINT(performance-no-int-to-ptr): a handle is no address */
  if (handle) return NULL;
  free(memory);
  return self->host->error_new(OY_OUT_OF_MEMORY, "the chip is full");
}

static void release(void* state, int32_t index, void* block) {
  (void)index;
  chip* self = state;
  pthread_mutex_lock(&self->lock);
  free(self->blocks[(uintptr_t)block]);
  self->blocks[(uintptr_t)block] = NULL;
  pthread_mutex_unlock(&self->lock);
}

static void run_copy(const job* work) {
  memcpy(work->out[0].first, work->pointer, (size_t)work->ints[0]);
}

static bool overtakes(const chip* self, const oy_copy* request) {
  const bool is_long = request->bytes >= DMA_BYTES / 2;
  if (has_fault(self, "copies_overtake")) return true;
  switch (request->kind) {
    case OY_COPY_TO_HOST:
      return has_fault(self, "download_overtakes") ||
             (has_fault(self, "long_download_overtakes") && is_long);
    case OY_COPY_TO_DEVICE:
      return has_fault(self, "upload_overtakes") ||
             (has_fault(self, "long_upload_overtakes") && is_long) ||
             (has_fault(self, "short_upload_overtakes") && request->bytes <= 256);
    default:
      return has_fault(self, "inner_copy_overtakes");
  }
}

static oy_error* copy(void* state, const oy_copy* request) {
  chip* self = state;
  const bool from_host = request->kind == OY_COPY_TO_DEVICE;
  const bool to_host = request->kind == OY_COPY_TO_HOST;
  size_t bytes = request->bytes;
  size_t to_offset = request->to_offset;
  if (has_fault(self, "copy_cut") && bytes > DMA_BYTES) bytes = DMA_BYTES;
  if (has_fault(self, "copy_offset") && !to_host) to_offset %= DMA_BYTES;
  char* to = (to_host ? (char*)request->to : address_of(self, request->to)) + to_offset;
  const char* from = from_host ? request->from : address_of(self, request->from);
  from += request->from_offset;
  if (has_fault(self, "shared_bounce") && from_host && bytes <= BOUNCE_BYTES) {
    from = memcpy(self->scratch, from, bytes);
  }
  const job work = {run_copy, .out = {{to}}, .pointer = from, .ints = {(int64_t)bytes}};
  if (overtakes(self, request)) {
    run_copy(&work);
    return NULL;
  }
  if (self->matrix_queue) drain(self, self->matrix_queue);
  enqueue(self, request->stream, work);
  if (self->matrix_queue) drain(self, request->stream);
  return NULL;
}

static oy_error* synchronize(void* state, int32_t index, void* stream) {
  (void)index;
  chip* self = state;
  if (self->matrix_queue) drain(self, self->matrix_queue);
  wait_for(position_of(queue_of(self, stream)), has_fault(self, "early_synchronize"));
  return self->is_lost ? self->host->error_new(OY_KERNEL_FAILED, "the chip is lost") : NULL;
}

/* The first stream is the main queue. */
static oy_error* stream_new(void* state, int32_t index, void** stream) {
  (void)index;
  queue* first = ((chip*)state)->main_queue;
  *stream = first->is_default ? new_queue() : first;
  first->is_default = true;
  return NULL;
}

static void stream_free(void* state, int32_t index, void* stream) {
  (void)index;
  if (stream != ((chip*)state)->main_queue) free_queue(stream);
}

static oy_error* event_record(void* state, int32_t index, void* stream, void** out) {
  (void)index;
  event* made = malloc(sizeof *made);
  if (!made) abort();
  *made = position_of(queue_of(state, stream));
  *out = made;
  return NULL;
}

static int event_is_done(void* state, int32_t index, void* handle) {
  (void)index;
  const event* until = handle;
  pthread_mutex_lock(&until->of->lock);
  const bool is_done = until->of->finished >= until->position;
  pthread_mutex_unlock(&until->of->lock);
  return is_done || has_fault(state, "early_event");
}

static void run_wait(const job* work) {
  wait_for((event){(queue*)work->pointer, (uint64_t)work->ints[0]}, false);
}

static oy_error* stream_wait(void* state, int32_t index, void* stream, void* handle) {
  (void)index;
  const event* until = handle;
  if (has_fault(state, "no_stream_wait")) return NULL;
  enqueue(state, stream, (job){run_wait, .pointer = until->of, .ints = {(int64_t)until->position}});
  return NULL;
}

static void event_free(void* state, int32_t index, void* handle) {
  (void)state;
  (void)index;
  free(handle);
}

oy_device_driver chip_driver(chip* self, bool has_streams) {
  oy_device_driver driver = {.struct_size = sizeof driver,
                             .self = self,
                             .flags = OY_DRIVER_OPAQUE_BLOCKS,
                             .allocate = allocate,
                             .release = release,
                             .copy = copy,
                             .start = start,
                             .destroy = destroy,
                             .synchronize = synchronize};
  if (!has_streams) return driver;
  driver.stream_new = stream_new;
  driver.stream_free = stream_free;
  driver.event_record = event_record;
  driver.event_is_done = event_is_done;
  driver.stream_wait = stream_wait;
  driver.event_free = event_free;
  return driver;
}
