#include "loader/manifest/manifest.hpp"

#include <algorithm>
#include <cmath>

#include "core/support/fail.hpp"
#include "core/support/finding.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/includes.hpp"
#include "loader/manifest/paths.hpp"
#include "loader/manifest/plugin_list.hpp"
#include "loader/manifest/text_file.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

constexpr size_t kMaxDefinitions = 1'000'000;

double seconds_of(const Node& node) {
  double seconds = 0;
  if (const auto* integer = node.as<int64_t>()) seconds = static_cast<double>(*integer);
  if (const auto* number = node.as<double>()) seconds = *number;
  if (!std::isfinite(seconds) || seconds <= 0) reject_value(node, "a number of seconds above 0");
  return seconds;
}

std::string finding_kind_of(const Node& node) {
  const std::string& kind = text_of(node);
  const std::vector<std::string> kinds(core::kFindingKindNames.begin(),
                                       core::kFindingKindNames.end());
  const auto matches = [&](const std::string& name) { return core::glob_matches(kind, name); };
  if (std::any_of(kinds.begin(), kinds.end(), matches)) return kind;
  reject("unknown finding kind \"{}\".{}", kind, nearest_or_all(kind, kinds, "kinds"));
}

oy_autograd_fallback fallback_of(const Node& node) {
  const std::string* text = node.as<std::string>();
  if (text != nullptr && *text == "nothing") return OY_AUTOGRAD_NOTHING;
  if (text != nullptr && *text == "warn") return OY_AUTOGRAD_WARN;
  if (text != nullptr && *text == "error") return OY_AUTOGRAD_ERROR;
  reject_value(node, R"("nothing", "warn" or "error")");
}

class ManifestReader {
 public:
  ManifestReader(const fs::path& bundled_dir, const PluginFinder& find_installed)
      : plugins_(checker_, bundled_dir, find_installed) {}

  Manifest read(const Node& root) {
    const auto read_while_merging = [](const Node&) {};
    checker_.read_keys(root, "",
                       {
                           {"version", read_while_merging},
                           {"include", read_while_merging},
                           {"plugin_dirs", each_item(&ManifestReader::add_plugin_dir)},
                           {"definitions", each_item(&ManifestReader::add_definitions)},
                           {"devices", each_item(&ManifestReader::add_device)},
                           {"probe_timeout", whole(&ManifestReader::set_probe_timeout)},
                           {"plugins", each_entry(&ManifestReader::add_plugin)},
                           {"routes", each_entry(&ManifestReader::add_route)},
                           {"autograd", whole(&ManifestReader::read_autograd)},
                           {"cache", whole(&ManifestReader::read_cache)},
                           {"audit", whole(&ManifestReader::read_audit)},
                       });
    manifest_.plugins = plugins_.finish(manifest_.passed_over);
    checker_.finish();
    return std::move(manifest_);
  }

 private:
  using Method = void (ManifestReader::*)(const Node&);

  ReadValue whole(Method method) {
    return [this, method](const Node& node) { (this->*method)(node); };
  }
  ReadValue each_item(Method method) {
    return [this, method](const Node& node) { checker_.read_items(node, whole(method)); };
  }
  ReadValue each_entry(Method method) {
    return [this, method](const Node& node) { checker_.read_entries(node, whole(method)); };
  }

  void add_plugin_dir(const Node& item) { plugins_.add_folder(item, manifest_.unused_rules); }
  void add_plugin(const Node& table) { plugins_.add_table(table); }
  void set_probe_timeout(const Node& node) { manifest_.probe_timeout_seconds = seconds_of(node); }

  void add_device(const Node& item) {
    const std::string& text = text_of(item);
    const size_t colon = std::min(text.find(':'), text.size());
    const bool has_good_index =
        colon == text.size() ||
        (colon + 1 < text.size() && text.find_first_not_of("0123456789", colon + 1) == text.npos);
    if (!core::is_identifier(text.substr(0, colon)) || !has_good_index || text == "auto") {
      reject_value(item, R"(devices such as "cpu" or "cuda:1")");
    }
    manifest_.devices.push_back(text);
  }

  void add_definitions(const Node& item) {
    const fs::path path = path_of(item);
    const std::string name = display_name(path, *item.file);
    std::vector<NumberedLine> lines = schema_lines(read_named_file(path));
    for (const NumberedLine& line : lines) definition_bytes_ += line.text.size();
    const size_t count = manifest_.definitions.size() + lines.size();
    if (count > kMaxDefinitions || definition_bytes_ > kMaxTextBytes) {
      core::fail(OY_BAD_MANIFEST,
                 "{}: with {}, there are {} definitions in {} bytes. The limits are {} and {} MiB.",
                 item.source(), name, count, definition_bytes_, kMaxDefinitions,
                 kMaxTextBytes >> 20U);
    }
    for (NumberedLine& line : lines) {
      manifest_.definitions.push_back({std::move(line.text), name, line.number});
    }
  }

  void add_route(const Node& entry) {
    checker_.reject_if_top_level(entry, "[routes]");
    if (entry.key.find_first_not_of(" \t") == std::string::npos) {
      reject("a route needs an operator's name or a glob, such as \"aten::mm\".");
    }
    if (const auto* table = entry.as<Node::Table>(); table != nullptr && !table->entries.empty()) {
      reject(
          "a route takes a plugin's name, not a table. A dot outside quotes makes one, so quote "
          "the whole name: \"{}.{}\".",
          entry.key, table->entries.front().key);
    }
    manifest_.routes.push_back({{entry.key, entry.source()}, text_of(entry)});
  }

  void read_autograd(const Node& table) {
    const auto set = [&](const Node& node) { manifest_.autograd_fallback = fallback_of(node); };
    checker_.read_keys(table, "[autograd]", {{"fallback", set}});
  }

  void read_cache(const Node& table) {
    core::CacheSettings& cache = manifest_.cache;
    const auto set_size = [&](const Node& node) {
      cache.most_bytes = static_cast<uint64_t>(integer_of(node, 1, INT32_MAX)) << 20U;
    };
    checker_.read_keys(
        table, "[cache]",
        {{"folder", [&](const Node& node) { cache.folder = path_of(node).string(); }},
         {"read_only", [&](const Node& node) { cache.is_read_only = boolean_of(node); }},
         {"max_mib", set_size},
         {"variants", [&](const Node& node) { cache.most_variants = integer_of(node, 1, 4096); }}});
  }

  void read_audit(const Node& table) {
    checker_.read_keys(table, "[audit]", {{"allow", each_item(&ManifestReader::add_allowance)}});
  }

  void add_allowance(const Node& table) {
    if (table.as<Node::Table>() == nullptr) {
      reject_value(table, R"(tables such as { kind = "...", op = "...", reason = "..." })");
    }
    core::Allowance allowance{.source = table.source()};
    checker_.read_keys(
        table, "an audit.allow entry",
        {
            {"kind", [&](const Node& node) { allowance.kind = finding_kind_of(node); }},
            {"op", [&](const Node& node) { allowance.op = text_of(node); }},
            {"plugin", [&](const Node& node) { allowance.plugin = text_of(node); }},
            {"reason", [&](const Node& node) { allowance.reason = text_of(node); }},
        });
    if (table.find("reason") == nullptr) {
      reject("an audit.allow entry needs a \"reason\" that says why its findings are acceptable.");
    }
    manifest_.allowances.push_back(std::move(allowance));
  }

  Checker checker_;
  PluginList plugins_;
  Manifest manifest_;
  size_t definition_bytes_ = 0;
};

// The manifest that has only this plugin's table.
Node around_settings(const ManifestSource& source) {
  Node table = parse_document(source.text, {source.name, source.folder});
  table.key = source.plugin;
  if (const Node* path = table.find("path")) {
    core::fail(OY_BAD_MANIFEST, "{}: give the plugin's path beside its settings, not in them.",
               path->source());
  }
  // A path of the manifest's kind would have ~ and ${VAR} expanded, so the real one comes later.
  if (!source.plugin_file.empty()) {
    const Node path{"path", table.file, 1, std::string("/")};
    merge_into(table, {table.key, table.file, 1, Node::Table{{path}}});
  }
  const Node plugins{"plugins", table.file, 1, Node::Table{{table}}};
  return {"", table.file, 1, Node::Table{{plugins}}};
}

}  // namespace

void use_file(PluginEntry& plugin, const fs::path& file) {
  plugin.path = tidy(file);
  plugin.unresolved.clear();
  plugin.bundled = false;
  plugin.left_out = false;
}

Manifest read_manifest(const ManifestSource& source, const fs::path& bundled_dir) {
  const Node root = source.plugin.empty() ? merge_includes(source) : around_settings(source);
  Manifest manifest = ManifestReader(bundled_dir, source.find_plugin).read(root);
  if (!source.plugin_file.empty()) use_file(manifest.plugins.at(0), source.plugin_file);
  return manifest;
}

}  // namespace opyard::loader
