#pragma once

#include "cli/commands/commands.hpp"
#include "cli/report/output.hpp"
#include "loader/plugin/deploy.hpp"
#include "loader/plugin/stderr_log.hpp"

namespace opyard::cli {

// For the commands that load the plugins in this process.
inline core::Runtime::Handle load_deployment(const CommonOptions& options,
                                             core::Log::Sink log = loader::stderr_log()) {
  const loader::ManifestSource source = loader::find_manifest(options.manifest);
  reserve_standard_output();
  return loader::deploy(source, std::move(log));
}

}  // namespace opyard::cli
