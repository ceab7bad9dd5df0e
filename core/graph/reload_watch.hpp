// What a loaded program has assumed of the runtime's plugins, and whether that still holds.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/dispatch/runtime.hpp"
#include "core/graph/program.hpp"

namespace opyard::core::graph {

// Safe on any thread. While no table changes, each check is a few loads.
class ReloadWatch {
 public:
  // Comes before the program is lowered, so that no reload can slip in between.
  ReloadWatch(Runtime& runtime, Device device);

  // Comes after it is lowered, and before its constants are computed.
  void note_needs(const Program& program);

  // Throws if the device's plugin has been opened anew, or an operator takes other arguments.
  void require_runnable() const;

  // False if the node's operator now means something else, or its weights were packed by a plugin
  // that has since closed. Another edition, or other options, may have another layout.
  bool may_fuse(const Node& fused) const {
    catch_up();
    return !has_stale_fusion_.load() || !fusions_.at(fused.op).is_stale.load();
  }

 private:
  struct FusionNeeds {
    std::set<std::string> operators;  // itself, and those of its replacement
    std::string meaning;
    bool is_packed = false;
    std::set<std::string> plugins;  // that define or serve those operators
    mutable std::atomic<bool> is_stale{false};
  };

  void catch_up() const {
    if (registry_->table_version() != seen_version_.load()) look_again();
  }
  void look_again() const;
  // These need the runtime's lock.
  bool is_as_loaded(const FusionNeeds& fusion) const;
  std::string find_obstacle() const;

  Runtime& runtime_;
  const Registry* registry_ = nullptr;
  const Device device_;
  std::weak_ptr<const DeviceSlot> slot_;
  std::map<std::string, std::weak_ptr<const Owner>> plugins_;

  std::string program_;
  std::map<std::string, FusionNeeds> fusions_;
  std::map<std::string, std::vector<std::string>> argument_names_;  // of operators outside aten

  mutable std::atomic<uint64_t> seen_version_{0};
  mutable std::atomic<bool> has_stale_fusion_{false};
  mutable std::atomic<bool> has_obstacle_{false};
};

}  // namespace opyard::core::graph
