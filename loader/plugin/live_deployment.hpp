// A running deployment, and the changes to it that <opyard/runtime.h> describes. Each is one
// transaction. Any thread may ask for one, and they take turns.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/support/forks.hpp"
#include "loader/plugin/staging.hpp"

namespace opyard::loader {

class LiveDeployment : public core::LoaderState {
 public:
  LiveDeployment(core::Runtime& runtime, const ManifestSource& source, Manifest manifest,
                 std::vector<ListedPlugin> plugins);

  static LiveDeployment& of(const core::Runtime& runtime);

  void load(const std::string& name, const std::optional<std::string>& path,
            const std::optional<std::string>& settings);
  void unload(const std::string& name);
  void reload(const std::string& name);
  void reload_manifest(const std::optional<std::string>& path,
                       const std::optional<std::string>& text);

 private:
  class Turn;

  struct Planned {
    ListedPlugin plugin;
    bool opens = false;      // else it stays as its report says
    bool must_load = false;  // else its failure is only reported
  };
  using Plan = std::vector<Planned>;

  const ListedPlugin* find(const std::string& name) const;
  const ListedPlugin& find_loaded(const std::string& name, const char* verb) const;
  ListedPlugin describe(const std::string& name, const std::optional<std::string>& path,
                        const std::optional<std::string>& settings) const;
  // The present plugins, with this one in the place of any of its name.
  Plan plan_with(Planned changed) const;
  Planned plan_for(const PluginEntry& entry, std::shared_ptr<const ManifestSource> source) const;

  // `manifest` is manifest_ unless it is to change. No fork comes between the commit and `adopt`.
  void carry_out(Plan plan, const Manifest& manifest, const std::function<void()>& adopt = {});
  void commit(core::Transaction& transaction, Plan& plan, const Manifest& manifest);
  void tell(const Plan& plan) const;

  core::Runtime& runtime_;
  core::TurnMutex mutex_;  // for all below
  std::shared_ptr<const ManifestSource> source_;
  Manifest manifest_;
  std::vector<ListedPlugin> plugins_;  // in the order of their commits
};

}  // namespace opyard::loader
