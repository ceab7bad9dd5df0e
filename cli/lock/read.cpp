#include <algorithm>
#include <sstream>
#include <variant>

#include "cli/lock/lock.hpp"
#include "core/schema/schema.hpp"
#include "core/support/fail.hpp"
#include "loader/manifest/checker.hpp"
#include "loader/manifest/plugin_table.hpp"
#include "loader/manifest/text_file.hpp"

namespace opyard::cli::lock {
namespace {

using loader::Node;
using loader::reject;

constexpr const char* kHowToMend = "Restore the lock file, or write it anew with `opyard lock`.";

void refuse_conflict_markers(const std::string& text, const std::string& path) {
  std::istringstream lines(text);
  size_t number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    const auto starts_it = [&](const char* marker) { return line.starts_with(marker); };
    if (std::ranges::none_of(std::array{"<<<<<<<", "|||||||", "=======", ">>>>>>>"}, starts_it)) {
      continue;
    }
    core::fail(OY_BAD_MANIFEST,
               "{}:{}: this is a merge conflict's marker. Do not merge a lock file by hand: merge "
               "the manifest, and then run `opyard lock`.",
               path, number);
  }
}

// Before all else, since a later format may differ in any way.
void refuse_later_version(const Node& document) {
  const Node* node = document.find("version");
  const int64_t* version = node != nullptr ? node->as<int64_t>() : nullptr;
  if (version == nullptr || *version <= kFormatVersion) return;
  core::fail(OY_BAD_MANIFEST,
             "{}: this lock file is of format version {}, and this opyard reads version {}. "
             "Upgrade opyard, or write the file anew with `opyard lock`.",
             node->source(), *version, kFormatVersion);
}

// Unlike a manifest's strings, these may be empty.
const std::string& string_of(const Node& node) {
  if (node.as<std::string>() == nullptr) reject_value(node, "a string");
  return *node.as<std::string>();
}

void require_key(const Node& table, std::string_view key) {
  if (table.as<Node::Table>() != nullptr && table.find(key) == nullptr) {
    reject("this table lacks its \"{}\".", key);
  }
}

std::string schema_of(const Node& node, const std::string& op) {
  try {
    const core::Schema schema = core::parse_schema(string_of(node));
    if (to_string(schema.name) == op) return to_string(schema);
    reject("the schema of {} stands in the table of {}.", to_string(schema.name), op);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    reject("in the schema of {}, {}", op, message.substr(0, message.find('\n')));
  }
}

class Reader {
 public:
  Lock read(const Node& document) && {
    const Node* settings = document.find("settings");
    is_of_torch_ = settings != nullptr && settings->find(kTorchSetting) != nullptr;
    const auto each = [this](void (Reader::*read_entry)(const Node&)) {
      return [this, read_entry](const Node& table) {
        checker_.read_entries(table, [&](const Node& entry) { (this->*read_entry)(entry); });
      };
    };
    checker_.read_keys(
        document, "",
        {{"version", [](const Node& node) { integer_of(node, 1, kFormatVersion); }},
         {"plugins", each(is_of_torch_ ? &Reader::read_package : &Reader::read_plugin)},
         {"routes", each(&Reader::read_route)},
         {"operators", each(&Reader::read_operator)},
         {"settings", [this](const Node& table) { read_settings(table); }},
         {"end", [&](const Node& table) { checker_.read_keys(table, "[end]", {}); }}});
    checker_.finish();
    return std::move(lock_);
  }

 private:
  std::vector<std::string> sorted_strings(const Node& array) {
    std::vector<std::string> texts;
    checker_.read_items(array, [&](const Node& item) { texts.push_back(string_of(item)); });
    std::ranges::sort(texts);
    return texts;
  }

  const std::string& plugin_of(const Node& node) const {
    const std::string& name = string_of(node);
    if (!lock_.plugins.contains(name)) reject("the plugin \"{}\" has no table in this file.", name);
    return name;
  }

  void read_settings(const Node& table) {
    const auto list = [&](const Node& array) {
      std::vector<std::string> names;
      checker_.read_items(array, [&](const Node& item) { names.push_back(string_of(item)); });
      lock_.settings[array.key] = to_toml(names);
    };
    const auto fallback = [&](const Node& node) {
      lock_.settings["autograd.fallback"] = to_toml(string_of(node));
    };
    const auto autograd = [&](const Node& node) {
      checker_.read_keys(node, "[settings.autograd]", {{"fallback", fallback}});
    };
    checker_.read_keys(table, "[settings]",
                       {{"autograd", autograd}, {"devices", list}, {kTorchSetting, list}});
  }

  void read_plugin(const Node& table) {
    LockedPlugin& plugin = lock_.plugins[table.key];
    const auto text = [&](const Node& node) {
      plugin.settings[node.key] = to_toml(string_of(node));
    };
    const auto texts = [&](const Node& node) {
      plugin.settings[node.key] = to_toml(sorted_strings(node));
    };
    const auto bundled = [&](const Node& node) {
      if (boolean_of(node)) plugin.settings[node.key] = "true";
    };
    const auto keys = [&](const Node& node) {
      for (const auto& key : sorted_strings(node)) lock_.inventory.added_keys[key] = table.key;
    };
    const auto options = [&](const Node& node) {
      for (const loader::PluginOption& option : read_plugin_options(node, checker_)) {
        plugin.settings[option_key(option.name)] = to_toml(option.value);
      }
    };
    const auto priority = [&](const Node& node) {
      plugin.priority = static_cast<int32_t>(integer_of(node, INT32_MIN, INT32_MAX));
    };
    const auto libraries = [&](const Node& node) {
      checker_.read_entries(
          node, [&](const Node& each) { plugin.libraries[each.key] = to_toml(string_of(each)); });
    };
    const auto optional = [&](const Node& node) { plugin.optional = boolean_of(node); };
    checker_.read_keys(table, "a plugin's table",
                       {{"bundled", bundled},
                        {"cpu_fallback", text},
                        {"delegates", texts},
                        {"exclude", texts},
                        {"keys", keys},
                        {"libraries", libraries},
                        {"optional", optional},
                        {"options", options},
                        {"priority", priority},
                        {"requires_cpu", texts},
                        {"sha256", text},
                        {"version", text}});
    require_key(table, "priority");
    if (!plugin.settings.contains("bundled")) require_key(table, "sha256");
  }

  void read_package(const Node& table) {
    auto& settings = lock_.plugins[table.key].settings;
    const auto version = [&](const Node& node) { settings[node.key] = to_toml(string_of(node)); };
    const auto names = [&](const Node& node) {
      settings[node.key] = to_toml(sorted_strings(node));
    };
    checker_.read_keys(table, "a package's table",
                       {{"failed_libraries", names}, {"fallbacks", names}, {"version", version}});
  }

  void read_route(const Node& node) { lock_.routes[node.key] = string_of(node); }

  core::Winner winner_of(const Node& table) {
    core::Winner winner;
    size_t plugins = 0;
    const auto plugin = [&](const Node& node) {
      ++plugins;
      winner.serving = static_cast<core::Serving>(std::ranges::find(core::kServingNames, node.key) -
                                                  core::kServingNames.begin());
      winner.plugin = plugin_of(node);
    };
    const auto dtypes = [&](const Node& node) {
      const bool is_standard = node.as<std::string>() && string_of(node) == kStandardDTypes;
      winner.dtypes = is_standard ? core::standard_dtypes() : sorted_strings(node);
    };
    checker_.read_keys(table, "a winner",
                       {{"native", plugin},
                        {"composite", plugin},
                        {"decomposed", plugin},
                        {"fallback", plugin},
                        {"fallthrough", plugin},
                        {"dtypes", dtypes},
                        {"into", [&](const Node& node) { winner.into = sorted_strings(node); }}});
    if (plugins != 1)
      reject("a winner takes one of native, composite, decomposed, fallback and fallthrough.");
    return winner;
  }

  core::BoundPattern fusion_of(const Node& table) {
    core::BoundPattern fusion;
    checker_.read_keys(
        table, "a fusion",
        {{"plugin", [&](const Node& node) { fusion.plugin = plugin_of(node); }},
         {"pattern", [&](const Node& node) { fusion.pattern = string_of(node); }},
         {"replacement", [&](const Node& node) { fusion.replacement = string_of(node); }},
         {"constants", [&](const Node& node) { fusion.constants = sorted_strings(node); }}});
    require_key(table, "plugin");
    require_key(table, "pattern");
    return fusion;
  }

  void read_operator(const Node& table) {
    core::OperatorRecord& op = lock_.inventory.operators[table.key];
    const auto read_key = [&](const Node& array) {
      checker_.read_items(
          array, [&](const Node& item) { op.winners[array.key].push_back(winner_of(item)); });
    };
    // PyTorch has types that opyard lacks, such as classes.
    const auto read_schema = [&](const Node& node) {
      op.schema = is_of_torch_ ? string_of(node) : schema_of(node, table.key);
    };
    const auto read_fusion = [&](const Node& item) { op.fusions.push_back(fusion_of(item)); };
    checker_.read_keys(
        table, "an operator's table",
        {{"schema", read_schema},
         {"defined_by", [&](const Node& node) { op.defined_by = plugin_of(node); }},
         {"on", [&](const Node& node) { checker_.read_entries(node, read_key); }},
         {"fusions", [&](const Node& node) { checker_.read_items(node, read_fusion); }}});
    require_key(table, "schema");
    std::ranges::sort(op.fusions);
  }

  loader::Checker checker_;
  Lock lock_;
  bool is_of_torch_ = false;
};

// For mistakes whose messages do not know that they are in a lock file.
template <class Read>
auto with_advice(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    core::fail(error.code(), "{}\n  {}", error.what(), kHowToMend);
  }
}

}  // namespace

std::string LockFile::source_of(std::initializer_list<std::string_view> keys) const {
  const Node* node = &document;
  for (const std::string_view key : keys) {
    const Node* inner = node->find(key);
    if (inner == nullptr) break;
    node = inner;
  }
  return node->source();
}

LockFile read_lock(const std::string& path) {
  if (path.empty()) core::fail(OY_IO_ERROR, "the lock file's path is empty.");
  const std::string text = with_advice(
      [&] { return path == "-" ? loader::read_standard_input() : loader::read_text(path); });
  const std::string name = path == "-" ? "<stdin>" : path;
  refuse_conflict_markers(text, name);
  Node document = with_advice([&] { return loader::parse_document(text, {name}); });
  refuse_later_version(document);
  if (document.find("version") == nullptr || document.find("end") == nullptr) {
    core::fail(OY_BAD_MANIFEST, "{}: it lacks the line {}, so it is not a whole lock file.\n  {}",
               name, document.find("version") != nullptr ? "[end]" : "\"version = 1\"", kHowToMend);
  }
  return {with_advice([&] { return Reader().read(document); }), std::move(document)};
}

}  // namespace opyard::cli::lock
