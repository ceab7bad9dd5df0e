// One change to the plugins of a runtime. They open while the old ones serve, and commit() then
// exchanges them in one step. Whatever fails, the runtime stays as it was.
//
// The caller sees to it that a runtime has one transaction at a time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/registry/library.hpp"
#include "core/registry/runtime.hpp"

namespace opyard::core {

class Transaction {
 public:
  explicit Transaction(Runtime& runtime);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  // Closes all that it has opened and not committed.
  ~Transaction();

  // These three name the plugins that the runtime will have, in their order. Any other is unloaded.
  void keep(const std::string& plugin, int32_t priority, std::vector<OperatorPattern> exclude);
  void keep_all();
  // `code` goes once the plugin has closed.
  Owner& open(const oy_plugin& entries, PluginSettings settings,
              std::shared_ptr<const void> code = nullptr);

  // An empty library, to take the place of the manifest's definitions.
  Library& replace_definitions();

  // Fills in the device types of each plugin's report.
  void commit(Deployment deployment);
  // The same for the present deployment with one more report, which spares a copy of the others.
  void commit_adding(PluginReport report);

  // After commit() has thrown: the newly opened plugin that was refused, or "". Once that is
  // dropped, the rest may be committed without it.
  std::string refused() const;
  void drop_refused();

 private:
  // Between commits, the last two are the settings that the plugin does not have.
  struct Seat {
    std::shared_ptr<Owner> plugin;
    bool is_new = false;
    int32_t priority = 0;
    std::vector<OperatorPattern> exclude;
  };

  void run_open(const oy_plugin& entries, Owner& plugin);
  size_t count_undisturbed(const Registry& registry, const Deployment* next) const;
  // Without `next`, the deployment stays.
  void exchange(Registry& registry, Deployment* next);
  void swap_rules(size_t first) noexcept;
  void apply_from(size_t first, Registry& registry);
  void retire(std::shared_ptr<Owner> owner, Leftovers& leftovers) noexcept;

  Runtime& runtime_;
  std::vector<std::shared_ptr<Owner>> before_;
  std::vector<Seat> seats_;
  std::shared_ptr<Owner> definitions_;  // null to keep those that there are
  const Owner* refused_ = nullptr;
};

}  // namespace opyard::core
