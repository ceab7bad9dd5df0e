#include "core/device/driver.hpp"

#include <algorithm>
#include <initializer_list>

#include "core/registry/library.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

constinit thread_local CopyCounts copies;

}  // namespace

CopyCounts copies_of_this_thread() { return copies; }

std::shared_ptr<const oy_device_driver> adopt_driver(const oy_device_driver* theirs) {
  const oy_device_driver table = read_struct(theirs, "oy_device_driver");
  const auto copy = [&] { return new oy_device_driver(table); };
  return {holder_of(table.self, table.destroy, copy), [](const oy_device_driver* owned) {
            if (owned->destroy != nullptr) owned->destroy(owned->self);
            delete owned;
          }};
}

void require_entries(const oy_device_driver& driver) {
  const auto require = [](bool present, const char* entry, const char* when) {
    if (!present) fail(OY_INVALID_ARGUMENT, "oy_device_driver.{} is required{}.", entry, when);
  };
  require(driver.allocate != nullptr, "allocate", "");
  require(driver.release != nullptr, "release", "");
  require(driver.copy != nullptr, "copy", "");

  using Entries = std::initializer_list<std::pair<bool, const char*>>;
  const auto require_together = [&](Entries group, Entries needed, const char* when) {
    if (std::ranges::none_of(group, [](const auto& entry) { return entry.first; })) return;
    for (const auto& [present, entry] : group) require(present, entry, when);
    for (const auto& [present, entry] : needed) require(present, entry, when);
  };
  require_together({{driver.stream_new != nullptr, "stream_new"},
                    {driver.stream_free != nullptr, "stream_free"},
                    {driver.event_record != nullptr, "event_record"},
                    {driver.event_is_done != nullptr, "event_is_done"},
                    {driver.stream_wait != nullptr, "stream_wait"},
                    {driver.event_free != nullptr, "event_free"}},
                   {{driver.synchronize != nullptr, "synchronize"}},
                   " in a driver that has streams or events");
  require_together({{driver.graph_begin != nullptr, "graph_begin"},
                    {driver.graph_end != nullptr, "graph_end"},
                    {driver.graph_launch != nullptr, "graph_launch"},
                    {driver.graph_free != nullptr, "graph_free"}},
                   {{driver.stream_new != nullptr, "stream_new"}}, " in a driver that has graphs");
}

void Driver::check(oy_error* error, const char* doing) const {
  if (error == nullptr) return;
  add_context(error, fmt::format("{} {}", doing, name_).c_str());
  opyard::check(error);
}

void* Driver::allocate(size_t bytes) const {
  void* block = nullptr;
  check(table_.allocate(table_.self, index_, bytes, &block), "while allocating on");
  if (block == nullptr && !has_opaque_blocks()) {
    fail(OY_PLUGIN_FAILED,
         "the driver of {} gave NULL for {} bytes. When allocate() has no memory, "
         "it must return an OY_OUT_OF_MEMORY error.",
         name_, bytes);
  }
  return block;
}

void Driver::copy(oy_copy request) const {
  request.struct_size = sizeof request;
  request.index = index_;
  check(table_.copy(table_.self, &request), "while copying on");
  if (request.kind == OY_COPY_WITHIN_DEVICE) return;
  const bool is_to_host = request.kind == OY_COPY_TO_HOST;
  ++(is_to_host ? copies.to_host : copies.to_device);
  (is_to_host ? copies.bytes_to_host : copies.bytes_to_device) += request.bytes;
}

void Driver::synchronize(void* stream) const {
  if (table_.synchronize == nullptr) return;
  check(table_.synchronize(table_.self, index_, stream), "in work that was enqueued earlier on");
}

void* Driver::new_stream() const {
  void* stream = nullptr;
  if (has_streams())
    check(table_.stream_new(table_.self, index_, &stream), "while adding a stream to");
  return stream;
}

void Driver::free_stream(void* stream) const {
  if (has_streams()) table_.stream_free(table_.self, index_, stream);
}

void* Driver::record_event(void* stream) const {
  void* event = nullptr;
  if (has_streams()) {
    check(table_.event_record(table_.self, index_, stream, &event), "while recording an event on");
  }
  return event;
}

void Driver::free_event(void* event) const {
  if (has_streams()) table_.event_free(table_.self, index_, event);
}

void Driver::hold_back(void* stream, void* event) const {
  check(table_.stream_wait(table_.self, index_, stream, event), "while waiting for an event on");
}

void* Driver::begin_capture(void* stream, void** capturing_stream) const {
  void* graph = nullptr;
  check(table_.graph_begin(table_.self, index_, stream, &graph, capturing_stream),
        "while capturing a graph on");
  return graph;
}

void Driver::end_capture(void* graph) const {
  check(table_.graph_end(table_.self, index_, graph), "while capturing a graph on");
}

void Driver::launch_graph(void* graph) const {
  check(table_.graph_launch(table_.self, index_, graph), "while launching a graph on");
}

}  // namespace opyard::core
