#include "loader/manifest/plugin_table.hpp"

#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/paths.hpp"
#include "loader/system/cpu_features.hpp"

namespace opyard::loader {
namespace {

constexpr size_t kMaxOptions = 1000;

void read_path(const Node& node, PluginEntry& plugin) {
  try {
    plugin.path = path_of(node);
  } catch (const UnsetVariable& unset) {
    plugin.unresolved = unset.what();  // only a failure if the plugin is needed
  }
}

int32_t priority_of(const Node& node) {
  return static_cast<int32_t>(integer_of(node, INT32_MIN, INT32_MAX));
}

std::string sha256_digits_of(const Node& node) {
  const std::string& digits = text_of(node);
  if (digits.size() != 64 ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    reject_value(node, "the 64 hexadecimal digits that sha256sum prints");
  }
  return core::to_lower(digits);
}

std::string cpu_feature_of(const Node& node) {
  const std::string& name = text_of(node);
  if (is_known_cpu_feature(name)) return name;
  const std::string nearest = core::nearest_name(name, known_cpu_features());
  reject("unknown CPU feature \"{}\".{}", name,
         nearest.empty() ? " Spell it as /proc/cpuinfo does." : core::did_you_mean(nearest));
}

core::CpuFallback policy_of(const Node& node) {
  const std::string* text = node.as<std::string>();
  if (text != nullptr && *text == "allow") return core::CpuFallback::Allow;
  if (text != nullptr && *text == "warn") return core::CpuFallback::Warn;
  if (text != nullptr && *text == "deny") return core::CpuFallback::Deny;
  reject_value(node, R"("allow", "warn" or "deny")");
}

OptionValue option_value_of(const Node& node) {
  if (const auto* truth = node.as<bool>()) return {*truth};
  if (const auto* integer = node.as<int64_t>()) return {*integer};
  if (const auto* number = node.as<double>()) return {*number};
  if (const auto* text = node.as<std::string>()) return {*text};
  const auto* array = node.as<Node::Array>();
  if (array == nullptr) reject_value(node, "booleans, numbers, strings or arrays of them");
  std::vector<OptionValue> items;
  items.reserve(array->items.size());
  for (const Node& item : array->items) items.push_back(option_value_of(item));
  return {std::move(items)};
}

void read_options(const Node& table, const std::string& prefix, Checker& checker,
                  std::vector<PluginOption>& options) {
  checker.read_entries(table, [&](const Node& entry) {
    const std::string name = prefix + entry.key;
    if (entry.as<Node::Table>() != nullptr) {
      read_options(entry, name + ".", checker, options);
      return;
    }
    if (options.size() == kMaxOptions) {
      core::fail(OY_BAD_MANIFEST, "{}: a plugin has at most {} options. Put them in arrays.",
                 entry.source(), kMaxOptions);
    }
    for (const PluginOption& earlier : options) {
      if (earlier.name != name) continue;
      reject("the option \"{}\" is also set at {}. Remove one of them.", name, earlier.source);
    }
    options.push_back({name, option_value_of(entry), entry.source(), entry.file});
  });
}

}  // namespace

std::vector<PluginOption> read_plugin_options(const Node& table, Checker& checker) {
  std::vector<PluginOption> options;
  read_options(table, "", checker, options);
  return options;
}

PluginEntry read_plugin_table(const Node& table, Checker& checker) {
  PluginEntry plugin{.name = table.key, .source = table.source()};
  // Of a table that several files add to, the part that names the file matters most.
  if (const Node* path = table.find("path"); path != nullptr && path->file != table.file) {
    plugin.source = path->source();
  }
  const auto add_exclude = [&](const Node& item) {
    plugin.exclude.push_back({text_of(item), item.source()});
  };
  const auto add_feature = [&](const Node& item) {
    plugin.requires_cpu.push_back(cpu_feature_of(item));
  };
  checker.read_keys(
      table, fmt::format("[plugins.{}]", plugin.name),
      {
          {"path", [&](const Node& node) { read_path(node, plugin); }},
          {"enabled", [&](const Node& node) { plugin.enabled = boolean_of(node); }},
          {"optional", [&](const Node& node) { plugin.optional = boolean_of(node); }},
          {"priority", [&](const Node& node) { plugin.priority = priority_of(node); }},
          {"exclude", [&](const Node& node) { checker.read_items(node, add_exclude); }},
          {"options",
           [&](const Node& node) { plugin.options = read_plugin_options(node, checker); }},
          {"sha256", [&](const Node& node) { plugin.sha256 = sha256_digits_of(node); }},
          {"requires_cpu", [&](const Node& node) { checker.read_items(node, add_feature); }},
          {"cpu_fallback", [&](const Node& node) { plugin.cpu_fallback = policy_of(node); }},
          {"probe", [&](const Node& node) { plugin.probe = boolean_of(node); }},
      },
      " A plugin's own settings go inside options = { ... }.");
  return plugin;
}

}  // namespace opyard::loader
