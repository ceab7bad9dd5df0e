#include "loader/manifest/includes.hpp"

#include <algorithm>
#include <set>

#include "core/support/fail.hpp"
#include "loader/manifest/paths.hpp"
#include "loader/manifest/text_file.hpp"
#include "loader/system/input_file.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kVersion = 1;
constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxFiles = 1000;

void check_version(const Node& node) {
  const auto* version = node.as<int64_t>();
  if (version == nullptr || *version < 1) reject_value(node, "the integer 1");
  if (*version > kVersion) {
    reject("this manifest has version {}, and this opyard reads version {}. Upgrade opyard.",
           *version, kVersion);
  }
}

// Merges each file once, after all that it includes. So where two files include a third, the
// second does not undo what the first has overridden.
class Merger {
 public:
  Node run(const ManifestSource& source) {
    const fs::path path = source.folder / fs::path(source.name).filename();
    add(source.text, {source.name, source.folder},
        source.folder.empty() ? std::nullopt : file_id(path));
    // With a file missing or of a later version, other complaints would mislead.
    checker_.finish();
    return std::move(merged_);
  }

 private:
  struct OpenFile {
    std::string name;
    std::optional<FileId> id;
  };

  void add(std::string_view text, const SourceFile& file, std::optional<FileId> id) {
    bytes_ += text.size();
    if (bytes_ > kMaxTextBytes) {
      core::fail(
          OY_BAD_MANIFEST,
          "{}: with this file, the manifest and its includes have {} bytes, and the limit is "
          "{} MiB. Narrow the globs.",
          file.name, bytes_, kMaxTextBytes >> 20U);
    }
    Node document = parse_document(text, file);
    if (const Node* version = document.find("version")) checker_.read(*version, check_version);
    if (const Node* includes = document.find("include")) {
      chain_.push_back({file.name, id});
      checker_.read_items(*includes, [&](const Node& item) { include_matches(item); });
      chain_.pop_back();
    }
    merge_into(merged_, std::move(document));
  }

  void include_matches(const Node& item) {
    const Matches matches = matches_of(item);
    for (const fs::path& path : matches.paths) {
      const std::optional<FileId> id = file_id(path);
      if (matches.is_glob && id && id == chain_.back().id) continue;
      const SourceFile file{display_name(path, *item.file), path.parent_path()};
      if (id && !admit(file, *id)) continue;
      add(read_named_file(path), file, id);
    }
  }

  // False for a file that is merged already.
  bool admit(const SourceFile& file, FileId id) {
    const auto is_this = [&](const OpenFile& open) { return open.id == id; };
    if (std::any_of(chain_.begin(), chain_.end(), is_this)) {
      reject("the includes form a cycle: {}. Remove one of them.", chain_to(file));
    }
    // Reached through a link in another folder, its relative paths mean other files.
    if (!seen_.emplace(id, file_id(file.folder).value_or(FileId{})).second) return false;
    if (chain_.size() > kMaxDepth) {
      reject("includes are nested more than {} deep: {}.", kMaxDepth, chain_to(file));
    }
    if (seen_.size() > kMaxFiles) {
      reject("more than {} files are included. Narrow the globs.", kMaxFiles);
    }
    return true;
  }

  std::string chain_to(const SourceFile& last) const {
    std::string text;
    for (const OpenFile& open : chain_) text += open.name + " -> ";
    return text + last.name;
  }

  Checker checker_;
  Node merged_;
  size_t bytes_ = 0;
  std::vector<OpenFile> chain_;
  std::set<std::pair<FileId, FileId>> seen_;  // each file, and the folder it was reached in
};

}  // namespace

Node merge_includes(const ManifestSource& source) { return Merger().run(source); }

}  // namespace opyard::loader
