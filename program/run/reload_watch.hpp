// What a loaded program has assumed of the runtime's plugins, and whether that still holds.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/registry/runtime.hpp"
#include "program/model/program.hpp"

namespace opyard::core::graph {

class Catalog;

// Safe on any thread. While no table changes, each check is a few loads.
class ReloadWatch {
 public:
  // Comes before the program is lowered, so that no reload can slip in between.
  ReloadWatch(Runtime& runtime, Device device);

  // Comes after it is lowered, and before its constants are computed.
  void note_needs(const Program& program);

  // Comes before each run. Throws if the device's plugin has been opened anew, or an operator takes
  // other arguments.
  void require_runnable() const;

  // False if the node's operator now means something else, or its weights were packed by a plugin
  // that has since closed. Another edition, or other options, may have another layout. Also
  // false if exclusions, routes or overrides now give the work to another plugin.
  bool may_fuse(const Node& fused) const {
    catch_up();
    if (!has_stale_fusion_.load() && !has_outranked_fusion_.load()) return true;
    const FusionNeeds& fusion = fusions_.at(fused.op);
    return !fusion.is_stale.load() && !fusion.is_outranked.load();
  }

  // False if the part's delegate is gone, or exclusions, routes or overrides now give any of its
  // work to another plugin.
  bool may_delegate(const Node& part) const { return !parts_[part.part].is_lost.load(); }

 private:
  struct PartNeeds {
    std::vector<OperatorPattern> exclusions;  // of its plugin, at load
    mutable std::atomic<bool> is_lost{false};
  };

  struct FusionNeeds {
    std::set<std::string> operators;  // itself, and those of its replacement
    std::string meaning;
    bool is_packed = false;
    std::set<std::string> plugins;  // that define or serve those operators
    mutable std::atomic<bool> is_stale{false};
    mutable std::atomic<bool> is_outranked{false};
  };

  void catch_up() const {
    if (registry_->table_version() != seen_version_.load()) look_again();
  }
  void look_again() const;
  void rank_again() const;
  bool has_lost(Catalog& catalog, size_t index) const;
  void warn_of(const std::vector<std::string>& lost) const;
  // These need the runtime's lock.
  bool is_as_loaded(const FusionNeeds& fusion) const;
  std::string find_obstacle() const;

  Runtime& runtime_;
  const Registry* registry_ = nullptr;
  const Device device_;
  std::weak_ptr<const DeviceSlot> slot_;
  std::map<std::string, std::weak_ptr<const Owner>> plugins_;

  const Program* program_ = nullptr;
  std::map<std::string, FusionNeeds> fusions_;
  std::deque<PartNeeds> parts_;
  std::map<std::string, std::vector<std::string>> argument_names_;  // of operators outside aten

  mutable std::atomic<uint64_t> seen_version_{0};
  mutable std::atomic<bool> has_stale_fusion_{false};
  mutable std::atomic<bool> has_obstacle_{false};
  mutable std::atomic<bool> has_outranked_fusion_{false};
  // Hashes of what decides who serves a call: as last seen, and as the fusions were judged by it.
  mutable std::atomic<size_t> seen_standings_{0};
  mutable std::atomic<size_t> ranked_standings_{0};
  mutable TurnMutex ranking_;
};

}  // namespace opyard::core::graph
