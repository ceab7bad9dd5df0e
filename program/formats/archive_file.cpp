#include "program/formats/archive_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "core/support/fail.hpp"

namespace opyard::loader {

ArchiveFile::ArchiveFile(std::filesystem::path path) : path_(std::move(path)) {
  // Look first: opening a pipe blocks, and opening a device may set it going.
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) refuse_with_errno(errno);
  if (S_ISDIR(status.st_mode)) refuse_folder();
  if (!S_ISREG(status.st_mode)) {
    refuse("it is a pipe or a device, and an archive is not read in order. Copy it to a file.");
  }
  descriptor_ = Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor_ || fstat(descriptor_.get(), &status) != 0) refuse_with_errno(errno);
  size_ = static_cast<uint64_t>(status.st_size);
  modified_ = status.st_mtim;
  if (size_ == 0) refuse_as_damaged("the file is empty.");
}

ArchiveFile::ArchiveFile(std::shared_ptr<const LentBytes> memory)
    : path_("the program in memory"), memory_(std::move(memory)), size_(memory_->bytes().size()) {
  if (size_ == 0) refuse_as_damaged("the file is empty.");
}

int64_t ArchiveFile::try_to_read(uint64_t offset, std::span<char> buffer) const noexcept {
  if (memory_ != nullptr) {
    return static_cast<int64_t>(
        memory_->bytes().copy(buffer.data(), buffer.size(), std::min(offset, size_)));
  }
  size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t count = pread(descriptor_.get(), buffer.data() + done, buffer.size() - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return -1;
    if (count > 0) done += static_cast<size_t>(count);
  }
  return static_cast<int64_t>(done);
}

void ArchiveFile::read(uint64_t offset, std::span<char> buffer) const {
  const int64_t count = try_to_read(offset, buffer);
  if (count < 0) refuse_with_errno(errno);
  if (count < std::ssize(buffer)) refuse_as_damaged("the file is truncated.");
}

std::string ArchiveFile::text_at(uint64_t offset, uint64_t count) const {
  std::string text(std::min(count, size_ - std::min(offset, size_)), '\0');
  read(offset, text);
  return text;
}

SharedBytes ArchiveFile::map() const {
  void* start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor_.get(), 0);
  if (start == MAP_FAILED) refuse(fmt::format("cannot map it: {}.", errno_text(errno)));
  return {{static_cast<const char*>(start), size_},
          std::shared_ptr<void>(start, [size = size_](void* mapped) { munmap(mapped, size); })};
}

void ArchiveFile::require_unchanged() const {
  if (memory_ != nullptr) return;
  struct stat now{};
  if (fstat(descriptor_.get(), &now) != 0) refuse_with_errno(errno);
  if (static_cast<uint64_t>(now.st_size) != size_ || now.st_mtim.tv_sec != modified_.tv_sec ||
      now.st_mtim.tv_nsec != modified_.tv_nsec) {
    refuse("the file was written to while it was being read. Load it once it is complete.");
  }
}

void ArchiveFile::refuse(std::string_view problem) const {
  core::fail(OY_IO_ERROR, "{}: {}", path_.string(), problem);
}

void ArchiveFile::refuse_as_damaged(std::string_view problem) const {
  require_unchanged();
  refuse(fmt::format("{} Copy or save it again.", problem));
}

void ArchiveFile::refuse_with_errno(int error) const {
  refuse(fmt::format("cannot read it: {}.", errno_text(error)));
}

void ArchiveFile::refuse_folder() const {
  namespace fs = std::filesystem;
  std::error_code error;
  bool is_unzipped = fs::exists(path_ / "archive_format", error);
  for (fs::directory_iterator each(path_, error); !error && each != fs::directory_iterator();
       each.increment(error)) {
    const fs::path& entry = each->path();
    std::error_code ignored;
    if (entry.extension() == ".pt2" && each->is_regular_file(ignored)) {
      refuse(fmt::format("it is a folder. Name the file itself, such as {}.", entry.string()));
    }
    is_unzipped = is_unzipped || fs::exists(entry / "archive_format", ignored);
  }
  if (is_unzipped) {
    refuse("it is a folder, which holds an unzipped .pt2 file. Zip the folder, and name that.");
  }
  refuse(fmt::format("it is a folder, and no .pt2 file lies directly in it. {}", kHowToExport));
}

}  // namespace opyard::loader
