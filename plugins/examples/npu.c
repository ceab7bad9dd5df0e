/* The smallest device: three driver functions, with malloc in the place of hardware. Every operator
 * works on it through the CPU fallback, until kernels take them over one at a time. */
#include <opyard/device.h>
#include <stdlib.h>
#include <string.h>

static oy_error* npu_allocate(void* host, int32_t index, size_t bytes, void** block) {
  (void)index;
  void* memory = malloc(bytes);
  if (!memory) return ((const oy_host*)host)->error_new(OY_OUT_OF_MEMORY, "the npu is full");
  *block = memory;
  return NULL;
}

static void npu_release(void* host, int32_t index, void* block) {
  (void)host, (void)index;
  free(block);
}

static oy_error* npu_copy(void* host, const oy_copy* what) {
  (void)host;
  memcpy((char*)what->to + what->to_offset, (const char*)what->from + what->from_offset,
         what->bytes);
  return NULL;
}

static oy_error* npu_open(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  const oy_device_driver driver = {sizeof driver, (void*)host, .allocate = npu_allocate,
                                   .release = npu_release, .copy = npu_copy};
  const oy_device_type* type = OY_DESCRIBE(oy_device_type, .name = "npu", .driver = &driver);
  oy_error* error = host->add_device_type(library, type, NULL);
  if (error) return error;
  return host->fallback(
      library, OY_DESCRIBE(oy_kernel, .key = "npu", .function = host->devices->cpu_fallback), NULL);
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "npu", .open = npu_open};
  return &plugin;
}
