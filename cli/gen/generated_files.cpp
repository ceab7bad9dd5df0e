#include "cli/gen/generated_files.hpp"

#include <boost/crc.hpp>
#include <list>

#include "core/support/fail.hpp"
#include "loader/manifest/text_file.hpp"
#include "loader/system/atomic_file.hpp"

namespace opyard::cli::gen {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStamp = "// Written by `opyard gen`: change its inputs, not this file.";

std::string stamped(std::string_view text) {
  // An editor may drop the last newline, or add one, without anyone's meaning to.
  text = text.substr(0, text.find_last_not_of('\n') + 1);
  boost::crc_32_type checksum;
  checksum.process_bytes(text.data(), text.size());
  return fmt::format("{} Checksum {:08x}.\n{}\n", kStamp, checksum.checksum(), text);
}

// Whether the file must be written for it to hold `text`.
bool differs(const fs::path& path, const std::string& text, bool force) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return true;
  if (!fs::is_regular_file(path, ignored)) {
    core::fail(OY_IO_ERROR, "cannot write {}: it is not a file. Choose another --out.",
               path.string());
  }
  std::string present;
  try {
    present = loader::read_text(path);
  } catch (const Error&) {
    if (!force) throw;
  }
  const std::string again = stamped(present.substr(present.find('\n') + 1));
  const bool is_intact = present.starts_with(again.substr(0, again.find('\n') + 1));
  if (is_intact || force) return !is_intact || again != text;
  core::fail(OY_IO_ERROR,
             "{} {}, so nothing was written. Move your code to a file of your own and delete this "
             "one, or replace it with --force.",
             path.string(),
             present.starts_with(kStamp) ? "has been edited" : "was not written by `opyard gen`");
}

}  // namespace

void write_files(const fs::path& folder, std::vector<GeneratedFile>& files, bool force) {
  for (GeneratedFile& file : files) {
    file.was_changed = differs(folder / file.name, stamped(file.text), force);
  }
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    core::fail(OY_IO_ERROR, "cannot make the folder {}: {}. Choose another --out.", folder.string(),
               error.message());
  }
  // No file takes its place before all are on the disk.
  std::list<loader::AtomicFile> pending;
  for (const GeneratedFile& file : files) {
    if (file.was_changed) pending.emplace_back(folder / file.name).write(stamped(file.text));
  }
  for (loader::AtomicFile& file : pending) file.prepare();
  for (loader::AtomicFile& file : pending) file.commit();
}

}  // namespace opyard::cli::gen
