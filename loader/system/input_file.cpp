#include "loader/system/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "core/support/fail.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

using core::fail;

FileVersion version_of(const struct stat& status) {
  return {{status.st_dev, status.st_ino}, static_cast<uint64_t>(status.st_size),
          status.st_mtim.tv_sec,          status.st_mtim.tv_nsec,
          status.st_ctim.tv_sec,          status.st_ctim.tv_nsec};
}

[[noreturn]] void fail_to_open(const fs::path& path, int error) {
  if (error != ENOENT && error != ENOTDIR) {
    fail(OY_PLUGIN_FAILED,
         "the file cannot be read ({}). Check the permissions of the file and of its folders.",
         errno_text(error));
  }
  std::error_code not_a_link;
  const fs::path target = fs::read_symlink(path, not_a_link);
  if (not_a_link) {
    fail(OY_PLUGIN_FAILED, "the file does not exist. Correct the path, or install the plugin.");
  }
  fail(OY_PLUGIN_FAILED,
       "it is a symbolic link to {}, which does not exist. Mend the link, or remove it.",
       target.string());
}

}  // namespace

std::optional<FileVersion> file_version(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return version_of(status);
}

std::optional<FileId> file_id(const fs::path& path) {
  const auto version = file_version(path);
  return version ? std::optional(version->id) : std::nullopt;
}

InputFile::InputFile(const fs::path& path) {
  // Look first: opening a pipe blocks, and opening a device may set it going.
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) fail_to_open(path, errno);
  if (S_ISDIR(status.st_mode)) {
    fail(OY_PLUGIN_FAILED,
         "it is a folder. Name the .so file itself, or list the folder in plugin_dirs.");
  }
  if (!S_ISREG(status.st_mode)) {
    fail(OY_PLUGIN_FAILED,
         "it is a pipe, a socket or a device, not a regular file. Name the plugin's .so file.");
  }
  descriptor_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor_ || fstat(descriptor_.get(), &status) != 0) fail_to_open(path, errno);
  version_ = version_of(status);
  if (size() == 0) fail(OY_PLUGIN_FAILED, "the file is empty. Copy or build it again.");
}

void InputFile::require(uint64_t offset, uint64_t count) const {
  if (offset <= size() && count <= size() - offset) return;
  fail(OY_PLUGIN_FAILED,
       "the file is truncated: it has {} bytes, and its headers call for at least {}. "
       "Copy or build it again.",
       size(), count > UINT64_MAX - offset ? UINT64_MAX : offset + count);
}

std::string InputFile::read(uint64_t offset, uint64_t count) const {
  require(offset, count);
  std::string bytes(count, '\0');
  for (size_t done = 0; done < count;) {
    const ssize_t got = pread(descriptor_.get(), bytes.data() + done, count - done,
                              static_cast<off_t>(offset + done));
    if (got > 0) {
      done += got;
    } else if (got == 0) {
      fail(OY_PLUGIN_FAILED, "the file shrank while it was read. Try again once it is in place.");
    } else if (errno != EINTR) {
      fail(OY_PLUGIN_FAILED, "the file cannot be read ({}).", errno_text(errno));
    }
  }
  return bytes;
}

}  // namespace opyard::loader
