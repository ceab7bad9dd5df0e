// One fact a line, in sorted tables, so that a change is a small difference and merges well.
#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "cli/lock/lock.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::lock {
namespace {

template <class Items, class Write>
std::string array_of(const Items& items, const Write& write) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + write(item);
  return '[' + text + ']';
}

struct ToToml {
  std::string operator()(bool truth) const { return truth ? "true" : "false"; }
  std::string operator()(int64_t number) const { return std::to_string(number); }
  std::string operator()(double number) const {
    const std::string text = fmt::format("{}", number);
    return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
  }
  std::string operator()(const std::string& text) const { return to_toml(text); }
  std::string operator()(const std::vector<loader::OptionValue>& items) const {
    return array_of(items, [](const loader::OptionValue& item) { return to_toml(item); });
  }
};

std::string key_of(const std::string& name) {
  return core::is_identifier(name) ? name : to_toml(name);
}

std::string winner_of(const core::Winner& winner) {
  std::string text = fmt::format("{{ {} = {}", to_string(winner.serving), to_toml(winner.plugin));
  if (winner.dtypes == core::standard_dtypes()) {
    text += fmt::format(", dtypes = \"{}\"", kStandardDTypes);
  } else if (!winner.dtypes.empty()) {
    text += ", dtypes = " + to_toml(winner.dtypes);
  }
  if (!winner.into.empty()) text += ", into = " + to_toml(winner.into);
  return text + " }";
}

std::string plugin_table(const std::string& name, const LockedPlugin& plugin, const Lock& lock) {
  std::map<std::string, std::string> lines = plugin.settings;
  if (!lock.is_of_torch()) lines["priority"] = std::to_string(plugin.priority);
  if (plugin.optional) lines["optional"] = "true";
  for (const auto& [library, hash] : plugin.libraries) lines["libraries." + key_of(library)] = hash;
  std::vector<std::string> keys;
  for (const auto& [key, owner] : lock.inventory.added_keys) {
    if (owner == name) keys.push_back(key);
  }
  if (!keys.empty()) lines["keys"] = to_toml(keys);
  std::string text = fmt::format("\n[plugins.{}]\n", key_of(name));
  if (plugin.is_unopened()) {
    text += "# Only some processors load it, so the operators below are shown without it.\n";
  }
  for (const auto& [key, value] : lines) text += fmt::format("{} = {}\n", key, value);
  return text;
}

std::string operator_tables(const std::string& name, const core::OperatorRecord& op) {
  std::string text =
      fmt::format("\n[operators.{}]\nschema = {}\n", to_toml(name), to_toml(op.schema));
  if (!op.defined_by.empty()) text += fmt::format("defined_by = {}\n", to_toml(op.defined_by));
  for (const auto& [key, winners] : op.winners) {
    text += fmt::format("on.{} = {}\n", key_of(key), array_of(winners, winner_of));
  }
  for (const core::BoundPattern& fusion : op.fusions) {
    text += fmt::format("\n[[operators.{}.fusions]]\nplugin = {}\npattern = {}\n", to_toml(name),
                        to_toml(fusion.plugin), to_toml(fusion.pattern));
    if (!fusion.replacement.empty()) text += "replacement = " + to_toml(fusion.replacement) + '\n';
    if (!fusion.constants.empty()) text += "constants = " + to_toml(fusion.constants) + '\n';
  }
  return text;
}

std::string legend_of(const Lock& lock) {
  if (lock.is_of_torch()) return "# It shows what Python packages add to plain PyTorch.\n";
  return fmt::format(
      "# A call on a key goes to the first of its winners that takes the call's dtype.\n"
      "# \"{}\" is {}.\n",
      kStandardDTypes, fmt::join(core::standard_dtypes(), ", "));
}

}  // namespace

std::string to_toml(const loader::OptionValue& value) { return std::visit(ToToml(), value.value); }

// TOML has every escape that this JSON uses.
std::string to_toml(const std::string& text) { return core::Json(text).on_one_line(); }

std::string to_toml(const std::vector<std::string>& texts) {
  return array_of(texts, [](const std::string& text) { return to_toml(text); });
}

std::string option_key(const std::string& name) { return "options." + key_of(name); }

std::string write_lock(const Lock& lock) {
  std::string text =
      fmt::format("{}, and checked by `opyard audit --lock`. Do not edit it.\n{}version = {}\n",
                  kHeader, legend_of(lock), kFormatVersion);
  for (const auto& [name, plugin] : lock.plugins) {
    text += plugin_table(name, plugin, lock);
  }
  if (!lock.routes.empty()) text += "\n[routes]\n";
  for (const auto& [pattern, plugin] : lock.routes) {
    text += fmt::format("{} = {}\n", to_toml(pattern), to_toml(plugin));
  }
  for (const auto& [name, op] : lock.inventory.operators) text += operator_tables(name, op);
  text += "\n[settings]\n";
  for (const auto& [key, value] : lock.settings) text += fmt::format("{} = {}\n", key, value);
  // A file that was cut short would otherwise pass for one with fewer operators.
  return text + "\n[end]\n";
}

}  // namespace opyard::cli::lock
