/* Stands for libcuda.so.1, with two GPUs. */
#include <stdio.h>
#include <string.h>

static char notes[4096];
static void* context;
static void* recorded_stream;
static char contexts[8];

void note(const char* text) {
  const size_t used = strlen(notes);
  (void)snprintf(notes + used, sizeof notes - used, "%s; ", text);
}

const char* take_notes(void) {
  static char taken[sizeof notes];
  memcpy(taken, notes, sizeof notes);
  notes[0] = '\0';
  return taken;
}

/* -1 if there is none. */
int current_gpu(void) { return context != NULL ? (int)((char*)context - contexts) : -1; }

/* Any stream but the default one points to its name. */
const char* name_of(void* stream) { return (size_t)stream <= 1 ? "default" : stream; }

int cuInit(unsigned flags) { return (int)flags; }

int cuDeviceGet(int* device, int index) {
  *device = index;
  return index < 2 ? 0 : 101;
}

int cuDevicePrimaryCtxRetain(void** out, int device) {
  *out = &contexts[device];
  return 0;
}

int cuCtxGetCurrent(void** out) {
  *out = context;
  return 0;
}

int cuCtxSetCurrent(void* next) {
  context = next;
  return 0;
}

int cuEventCreate(void** event, unsigned flags) {
  *event = (void*)&recorded_stream;
  return context != NULL && flags == 2 ? 0 : 201;
}

int cuEventRecord(void* event, void* stream) {
  *(void**)event = stream;
  return 0;
}

int cuStreamWaitEvent(void* stream, void* event, unsigned flags) {
  char text[64];
  (void)snprintf(text, sizeof text, "%s waits for %s", name_of(stream), name_of(*(void**)event));
  note(text);
  return (int)flags;
}

int cuEventDestroy_v2(void* event) { return event == NULL; }

int cuStreamCreateWithPriority(void** stream, unsigned flags, int priority) {
  *stream = priority < 0 ? "urgent" : "pooled";
  return flags != 1;
}

int cuStreamSynchronize(void* stream) {
  note(name_of(stream));
  return 0;
}

int cuGetErrorString(int status, const char** text) {
  *text = status == 101 ? "invalid device ordinal" : NULL;
  return *text == NULL;
}
