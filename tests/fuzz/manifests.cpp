// Manifests, a plugin's settings and lock files, in any encoding.
#include <algorithm>
#include <opyard/cxx/error.hpp>

#include "cli/lock/lock.hpp"
#include "tests/fuzz/seeds.hpp"
#include "tests/support/files.hpp"

namespace opyard::fuzz {
namespace {

using loader::Node;

// Whether a string might be a path that leaves the site: by "..", by a glob that matches that, by
// being absolute, or by any variable but the two that are set below.
bool may_leave_site(const Node& node) {
  if (const auto* table = node.as<Node::Table>()) {
    return std::ranges::any_of(table->entries, may_leave_site);
  }
  if (const auto* array = node.as<Node::Array>()) {
    return std::ranges::any_of(array->items, may_leave_site);
  }
  if (node.as<std::string>() == nullptr) return false;
  std::string_view text = *node.as<std::string>();
  if (text.starts_with('/') || text.starts_with('.')) return true;
  if (text.starts_with("${SITE}")) text.remove_prefix(text.find('}'));
  return text.find("/.") != text.npos || text.find("${") != text.npos;
}

// A folder with something for each kind of path to find.
class Site {
 public:
  Site() {
    for (const char* name : {"bundled/libaten.so", "bundled/libcpu.so", "bundled/libmeta.so",
                             "plugins.d/libacme.so", "plugins.d/libcpu.so"}) {
      folder_.write(std::filesystem::path("site") / name, name);
    }
    for (const char* extension : {".toml", ".schemas"}) {
      for (const auto& file : files_in("configs", extension)) {
        const std::string text = test::read_file(file);
        if (file.extension() == ".toml" && may_leave_site(loader::parse_document(text, {})))
          continue;
        folder_.write("site" / file.filename(), text);
      }
    }
  }

  void read(loader::ManifestSource source) const {
    if (may_leave_site(loader::parse_document(source.text, {source.name}))) {
      throw Error(OY_BAD_MANIFEST, "it is not for the fuzzer to read other folders.");
    }
    source.folder = path_;
    const test::ScopedEnv home("HOME", path_);
    const test::ScopedEnv site("SITE", path_);
    const loader::Manifest manifest = read_manifest(source, path_ / "bundled");
    require(std::ranges::is_sorted(manifest.plugins, {}, &loader::PluginEntry::name),
            "the plugins are sorted");
  }

 private:
  test::TempDir folder_;
  std::filesystem::path path_ = folder_.path() / "site";  // "${SITE}*" matches its neighbours
};

const Site& site() {
  static const Site only;
  return only;
}

void manifest(std::string_view bytes) {
  site().read(loader::find_manifest(std::nullopt, std::string(bytes)));
}

void settings(std::string_view bytes) {
  site().read(loader::settings_source("acme", std::string(bytes), "/libacme.so"));
}

void lock_file(std::string_view bytes) {
  using namespace cli::lock;
  const std::string written = write_lock(read_lock(scratch_file("a.lock", bytes)).lock);
  try {
    require(write_lock(read_lock(scratch_file("a.lock", written)).lock) == written,
            "a lock that was written reads back as it was");
  } catch (const Error& error) {
    require(false, std::string("a lock that was written can be read: ") + error.what());
  }
}

}  // namespace

Target manifests() {
  return {
      {"manifest", manifest,
       [] {
         return joined({contents_of("configs", ".toml"),
                        code_blocks_in("docs/manifest.md", "toml"),
                        {"include = ['${SITE}/d*.toml', '~/ci_audit.toml']"}});
       }},
      {"settings", settings,
       [] {
         return Inputs{
             "priority = 2\nexclude = ['aten::*']\nrequires_cpu = ['avx2']\n"
             "options = { a.b = [1, 2.5, ['x']], c = true }"};
       }},
      {"lock file", lock_file,
       [] {
         return joined(
             {code_blocks_in("docs/cli.md", "toml"), contents_of("tests/compat/1.0", ".lock")});
       }},
  };
}

}  // namespace opyard::fuzz
