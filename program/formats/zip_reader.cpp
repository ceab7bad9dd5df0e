#include "program/formats/zip_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <new>

#include "core/support/cancellation.hpp"
#include "core/support/fail.hpp"
#include "core/support/forks.hpp"
#include "loader/system/system_library.hpp"

namespace opyard::loader {
namespace {

// Linking libzip would bring libcrypto into every process, at a cost of over a millisecond, and
// take that library's name from a plugin that has its own.
struct Libzip {
  SystemLibrary library{OPYARD_LIBZIP, OY_IO_ERROR, "a .pt2 file cannot be read",
                        "Install libzip. On Debian: apt-get install libzip-dev"};
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member
#define OPYARD_ZIP(name) \
  decltype(zip_##name)* name = library.function<decltype(zip_##name)>("zip_" #name)
  // NOLINTEND(bugprone-macro-parentheses)
  OPYARD_ZIP(compression_method_supported);
  OPYARD_ZIP(discard);
  OPYARD_ZIP(error_fini);
  OPYARD_ZIP(error_to_data);
  OPYARD_ZIP(fclose);
  OPYARD_ZIP(fopen_index);
  OPYARD_ZIP(fread);
  OPYARD_ZIP(get_num_entries);
  OPYARD_ZIP(open_from_source);
  OPYARD_ZIP(source_free);
  OPYARD_ZIP(source_function_create);
  OPYARD_ZIP(source_seek_compute_offset);
  OPYARD_ZIP(stat_index);
#undef OPYARD_ZIP
};

}  // namespace

// libzip reads through this, which shows where it reads.
struct ZipReader::Source {
  explicit Source(const ArchiveFile& file) : file(file) {}

  zip_int64_t read(void* data, zip_uint64_t length) {
    const zip_uint64_t left = file.size() - position;
    const int64_t count =
        file.try_to_read(position, {static_cast<char*>(data), std::min(length, left)});
    if (count < 0) error = {ZIP_ER_READ, errno, nullptr};
    if (count > 0) position += static_cast<uint64_t>(count);
    last_count = count;
    return count;
  }

  zip_int64_t serve(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_READ:
        return read(data, length);
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(position);
      case ZIP_SOURCE_ERROR:
        return zip.error_to_data(&error, data, length);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t to =
            zip.source_seek_compute_offset(position, file.size(), data, length, &error);
        if (to >= 0) position = static_cast<uint64_t>(to);
        return to >= 0 ? 0 : -1;
      }
      case ZIP_SOURCE_STAT: {
        auto& status = *static_cast<zip_stat_t*>(data);
        status.size = file.size();
        status.valid |= ZIP_STAT_SIZE;
        return sizeof status;
      }
      default:
        return 0;  // there is nothing to open, close or free
    }
  }

  using Member = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;
  Member open(zip_t* archive, uint64_t member) const {
    return {zip.fopen_index(archive, member, 0), zip.fclose};
  }

  // A failure of the disk is no damage to the archive.
  void require_readable() const {
    if (error.zip_err == ZIP_ER_READ) file.refuse_with_errno(error.sys_err);
  }

  const Libzip zip;
  const ArchiveFile& file;
  uint64_t position = 0;
  int64_t last_count = 0;  // of the bytes that were last read
  zip_error_t error{};
};

ZipReader::ZipReader(const ArchiveFile& file) : source_(std::make_unique<Source>(file)) {
  const core::ForkDelay reading;  // libzip converts dates, under the C library's time zone lock
  const Libzip& zip = source_->zip;
  const auto serve = [](void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    return static_cast<Source*>(self)->serve(data, length, command);
  };
  zip_error_t error{};
  zip_source_t* source = zip.source_function_create(serve, source_.get(), &error);
  if (source != nullptr) archive_ = zip.open_from_source(source, ZIP_RDONLY, &error);
  const int reason = error.zip_err;
  zip.error_fini(&error);
  if (archive_ != nullptr) return;
  zip.source_free(source);
  if (reason == ZIP_ER_MEMORY) throw std::bad_alloc();
  if (reason == ZIP_ER_MULTIDISK) {
    file.refuse("it is one part of a split archive. Join the parts, as \"zip -s 0\" does.");
  }
  source_->require_readable();
}

ZipReader::~ZipReader() {
  if (archive_ != nullptr) source_->zip.discard(archive_);
}

uint64_t ZipReader::member_count() const {
  const std::lock_guard lock(mutex_);
  return static_cast<uint64_t>(source_->zip.get_num_entries(archive_, 0));
}

std::optional<zip_stat_t> ZipReader::describe(uint64_t member) const {
  const std::lock_guard lock(mutex_);
  zip_stat_t status{};
  if (source_->zip.stat_index(archive_, member, ZIP_FL_ENC_RAW, &status) != 0) return std::nullopt;
  return status;
}

bool ZipReader::can_unpack(const zip_stat_t& member) const {
  return source_->zip.compression_method_supported(member.comp_method, 0) != 0;
}

// libzip has no function for it, but it buffers nothing: asked for one byte, it reads that byte.
std::optional<uint64_t> ZipReader::locate(uint64_t member) const {
  const std::lock_guard lock(mutex_);
  const Source::Member opened = source_->open(archive_, member);
  char first = 0;
  if (opened == nullptr || source_->zip.fread(opened.get(), &first, 1) != 1 ||
      source_->last_count != 1) {
    return std::nullopt;
  }
  return source_->position - 1;
}

bool ZipReader::unpack(uint64_t member, std::span<char> into) const {
  constexpr size_t kMostAtOnce = size_t{1} << 20U;
  const std::lock_guard lock(mutex_);
  const Source::Member opened = source_->open(archive_, member);
  zip_int64_t count = opened != nullptr ? 1 : -1;
  while (count > 0 && !into.empty()) {
    core::stop_if_cancelled();
    count = source_->zip.fread(opened.get(), into.data(), std::min(into.size(), kMostAtOnce));
    if (count > 0) into = into.subspan(static_cast<size_t>(count));
  }
  char more = 0;
  const bool is_whole = count > 0 && source_->zip.fread(opened.get(), &more, 1) <= 0;
  source_->require_readable();
  return is_whole;
}

}  // namespace opyard::loader
