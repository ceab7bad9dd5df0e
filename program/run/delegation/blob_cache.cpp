// A file has a header of kHeaderBytes, padded with spaces, and then the delegate's bytes:
//   opyard blob 1 PART SETTING CONTENT
// Each of the three is a digest. The first two begin the file's name too.
#include "program/run/delegation/blob_cache.hpp"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <vector>

#include "core/support/fail.hpp"
#include "loader/system/atomic_file.hpp"
#include "loader/system/digest.hpp"
#include "program/formats/archive_file.hpp"

namespace opyard::core::graph {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeaderBytes = 128;
constexpr size_t kDigitsInName = 16;
constexpr size_t kLongestName = 64;
// A kill between the naming of a temporary file and its renaming leaves it behind.
constexpr std::chrono::hours kAgeOfAbandonedFiles{24};

std::string header_for(const BlobKey& key, std::string_view bytes) {
  const std::string text = fmt::format("opyard blob 1 {} {} {}", key.part, key.setting,
                                       loader::Digest().add(bytes).text());
  return fmt::format("{:{}}\n", text, kHeaderBytes - 1);
}

// What all the blobs of one part have before their setting.
std::string stem_for(const BlobKey& key) {
  std::string name = key.delegate.substr(0, kLongestName);
  std::ranges::replace_if(name, [](unsigned char each) { return std::isalnum(each) == 0; }, '_');
  return fmt::format("{}-{}-", name, key.part.substr(0, kDigitsInName));
}

bool is_blob_name(std::string_view name) {
  return glob_matches(
      "*-" + std::string(kDigitsInName, '?') + '-' + std::string(kDigitsInName, '?') + ".blob",
      name);
}

bool is_open_to_all(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  return !error && (status.permissions() & fs::perms::others_write) != fs::perms::none;
}

std::string describe_danger(const fs::path& path) {
  return fmt::format(
      "any user can write to {0}, and a blob is code. Run `chmod o-w {0}`, or name "
      "a folder of your own",
      path.string());
}

std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator each(folder, error); !error && each != fs::directory_iterator();
       each.increment(error)) {
    entries.push_back(*each);
  }
  return entries;
}

// Undefined if it is damaged.
Tensor read_blob(const fs::path& path, const BlobKey& key) {
  const loader::ArchiveFile file(path);
  if (file.size() < kHeaderBytes) return {};
  loader::Buffer buffer(file.size() - kHeaderBytes);
  file.read(kHeaderBytes, buffer.bytes());
  loader::SharedBytes shared = std::move(buffer).share();
  if (file.text_at(0, kHeaderBytes) != header_for(key, shared.bytes)) return {};
  return loader::tensor_over(std::move(shared));
}

}  // namespace

fs::path BlobCache::path_of(const BlobKey& key) const {
  return fs::path(settings_.folder) /
         (stem_for(key) + key.setting.substr(0, kDigitsInName) + ".blob");
}

BlobCache::Found BlobCache::find(const BlobKey& key) const {
  const fs::path path = path_of(key);
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) {
    for (const fs::directory_entry& other : entries_of(settings_.folder)) {
      if (!other.path().filename().string().starts_with(stem_for(key))) continue;
      return {.why_not = fmt::format("{} is from another SDK, machine, plugin file or options",
                                     other.path().string())};
    }
    return {};
  }
  for (const fs::path& each : {path.parent_path(), path}) {
    if (is_open_to_all(each)) return {.why_not = describe_danger(each), .is_fault = true};
  }
  Tensor blob;
  try {
    blob = read_blob(path, key);
  } catch (const Error& error) {
    if (!fs::exists(path, ignored)) return {};  // another process has just removed it
    if (error.code() != OY_IO_ERROR) return {.why_not = error.what(), .is_fault = true};
  }
  if (!blob.defined()) {
    return {.why_not = path.string() + " is damaged or cannot be read", .is_fault = true};
  }
  if (!settings_.is_read_only) fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return {blob};
}

void BlobCache::store(const BlobKey& key, const Tensor& blob) const {
  const fs::path path = path_of(key);
  const fs::path folder = path.parent_path();
  const auto keep_from_others = [](const fs::path& made) {
    std::error_code ignored;  // some file systems have no permissions
    fs::permissions(made, fs::perms::others_write, fs::perm_options::remove, ignored);
  };
  std::error_code error;
  if (fs::create_directories(folder, error)) keep_from_others(folder);
  if (error) fail(OY_IO_ERROR, "cannot make the folder {}: {}.", folder.string(), error.message());
  if (is_open_to_all(folder)) fail(OY_IO_ERROR, "{}.", describe_danger(folder));

  const std::string_view bytes(static_cast<const char*>(blob.data()), blob.numel());
  loader::AtomicFile file(path);
  file.write(header_for(key, bytes));
  file.write(bytes);
  file.commit();
  keep_from_others(path);
  trim(path);
}

void BlobCache::trim(const fs::path& kept) const {
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> blobs;
  uint64_t total = 0;
  std::error_code error;
  for (const fs::directory_entry& entry : entries_of(settings_.folder)) {
    const std::string name = entry.path().filename().string();
    const fs::file_time_type used = entry.last_write_time(error);
    const uint64_t bytes = error ? 0 : entry.file_size(error);
    if (error) continue;
    if (glob_matches(".opyard-*.tmp", name) &&
        fs::file_time_type::clock::now() - used > kAgeOfAbandonedFiles) {
      fs::remove(entry.path(), error);
    }
    if (!is_blob_name(name)) continue;
    total += bytes;
    if (entry.path() != kept) blobs.emplace_back(used, bytes, entry.path());
  }
  std::ranges::sort(blobs);
  for (const auto& [used, bytes, path] : blobs) {
    if (total <= settings_.most_bytes) return;
    fs::remove(path, error);
    total -= bytes;
  }
}

}  // namespace opyard::core::graph
