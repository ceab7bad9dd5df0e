// Where a device's driver has graphs, the second run at some input sizes is captured, and later
// ones launch that graph: one call for the host instead of hundreds.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "core/support/forks.hpp"
#include "program/run/executable.hpp"

namespace opyard::core::graph {

// Those of one instance, whose buffers the graphs write to.
class Replays {
 public:
  // Runs the program node by node, on inputs that are in the program's order.
  using Run = std::function<std::vector<Value>(std::span<const oy_value>)>;

  // Null if the program's device has no graphs, or the program does not suit them.
  static std::unique_ptr<Replays> make_for(const Executable& executable);

  explicit Replays(const Executable& executable);
  Replays(const Replays&) = delete;
  Replays& operator=(const Replays&) = delete;
  ~Replays();

  // Gives the answers, or nothing if the caller must run the program itself.
  std::optional<std::vector<Value>> run(std::span<const oy_value> inputs, const Run& node_by_node);

 private:
  class Captured;
  struct Entry {
    bool is_tried = false;
    std::unique_ptr<Captured> captured;
  };

  const Executable& executable_;
  TurnMutex mutex_;  // runs share a graph's memory, so each enqueues all its work in turn
  uint64_t table_version_ = 0;
  size_t captured_count_ = 0;
  std::map<std::vector<int64_t>, Entry> entries_;  // by stream, sizes and numbers
};

}  // namespace opyard::core::graph
