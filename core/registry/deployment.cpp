#include "core/registry/deployment.hpp"

#include <fmt/core.h>

#include "core/registry/definition.hpp"
#include "core/support/text.hpp"

namespace opyard::core {

std::string describe_failure(const PluginReport& plugin) {
  return fmt::format("{}: cannot load plugin \"{}\"{}:\n  {}", plugin.source, plugin.name,
                     plugin.path.empty() ? "" : " from " + plugin.path,
                     indent_rest(plugin.reason, "  "));
}

Finding describe_redefinition(const Definition& line, const Definition& first) {
  const std::string name = to_string(line.schema.name);
  const bool same = first.schema == line.schema;
  return {.kind = same ? FindingKind::UnusedRule : FindingKind::Conflict,
          .severity = same ? Severity::Warning : Severity::Error,
          .op = name,
          .source = line.origin.source(),
          .message = same ? fmt::format("{} is listed in definitions, but {} already defines it.",
                                        name, first.origin.describe())
                          : fmt::format("this line defines\n    {}\n  and is ignored, because {} "
                                        "already defines\n    {}",
                                        to_string(line.schema), first.origin.describe(),
                                        to_string(first.schema))};
}

std::string describe_absent_plugins(const Deployment& deployment) {
  std::string text;
  for (const PluginReport& plugin : deployment.plugins) {
    if (plugin.status == PluginStatus::Loaded) continue;
    text += fmt::format("\n  Plugin \"{}\" ({}) {}: {}", plugin.name, plugin.source,
                        plugin.has_failed() ? "failed to load" : "is not loaded",
                        indent_rest(plugin.reason, "    "));
  }
  return text;
}

}  // namespace opyard::core
