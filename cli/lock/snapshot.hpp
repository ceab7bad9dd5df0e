// The lock that a deployment has now.
#pragma once

#include <map>
#include <string>

#include "cli/lock/lock.hpp"
#include "core/registry/deployment.hpp"

namespace opyard::cli::lock {

struct Snapshot {
  Lock lock;
  // Of each plugin that is enabled. One that the lock lacks has failed, or else was left out of
  // this build of opyard and is skipped.
  std::map<std::string, core::PluginReport> reports;
};

// Opens the plugins in a helper process, and starts no device.
Snapshot take_snapshot(const loader::ManifestSource& source);

}  // namespace opyard::cli::lock
