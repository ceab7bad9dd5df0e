// A vendor's oy_device_driver, with its defaults filled in and its errors thrown.
#pragma once

#include <opyard/device.h>

#include <cstdint>
#include <memory>
#include <string>

namespace opyard::core {

// A copy of the table. Its destroy() runs when the last holder lets go, or at once if this throws.
std::shared_ptr<const oy_device_driver> adopt_driver(const oy_device_driver* theirs);

// Throws if the table lacks a function that it needs.
void require_entries(const oy_device_driver& driver);

// ABI 1.0 has promised a driver that each tensor's storage is a whole block.
inline bool may_split_blocks(const oy_device_driver& driver) {
  return (driver.flags & OY_DRIVER_OPAQUE_BLOCKS) == 0 &&
         OY_HAS_FIELD(oy_device_driver, &driver, graph_begin);
}

struct CopyCounts {
  uint64_t to_host = 0;
  uint64_t to_device = 0;
  uint64_t bytes_to_host = 0;
  uint64_t bytes_to_device = 0;

  CopyCounts since(const CopyCounts& earlier) const {
    return {to_host - earlier.to_host, to_device - earlier.to_device,
            bytes_to_host - earlier.bytes_to_host, bytes_to_device - earlier.bytes_to_device};
  }
};

// All that this thread has asked any driver to copy between the host and a device.
CopyCounts copies_of_this_thread();

// The driver's functions for one device.
class Driver {
 public:
  Driver(const oy_device_driver& table, int32_t index, std::string device_name)
      : table_(table), index_(index), name_(std::move(device_name)) {}

  const std::string& name() const { return name_; }  // "cuda:0"
  bool has_streams() const { return table_.stream_new != nullptr; }
  bool has_opaque_blocks() const { return (table_.flags & OY_DRIVER_OPAQUE_BLOCKS) != 0; }
  bool splits_blocks() const { return may_split_blocks(table_); }
  bool has_graphs() const { return table_.graph_begin != nullptr; }

  void* allocate(size_t bytes) const;
  void release(void* block) const { table_.release(table_.self, index_, block); }
  void copy(oy_copy request) const;
  void synchronize(void* stream) const;

  // Without streams, these give null and do nothing.
  void* new_stream() const;
  void free_stream(void* stream) const;
  void* record_event(void* stream) const;
  void free_event(void* event) const;

  // Only with streams.
  bool is_done(void* event) const { return table_.event_is_done(table_.self, index_, event) != 0; }
  void hold_back(void* stream, void* event) const;

  // Only with graphs.
  void* begin_capture(void* stream, void** capturing_stream) const;
  void end_capture(void* graph) const;
  void launch_graph(void* graph) const;
  void free_graph(void* graph) const { table_.graph_free(table_.self, index_, graph); }

 private:
  void check(oy_error* error, const char* doing) const;

  const oy_device_driver& table_;
  int32_t index_;
  std::string name_;
};

}  // namespace opyard::core
