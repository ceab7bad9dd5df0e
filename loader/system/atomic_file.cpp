#include "loader/system/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <optional>
#include <string>
#include <system_error>

#include "core/support/fail.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

constexpr int kMaxLinks = 40;  // as in Linux

// The 1 of /proc/self/fd/1, which is where /dev/stdout and /dev/fd/1 lead.
std::optional<int> own_descriptor(const fs::path& path) {
  const std::string name = path.filename();
  int number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error != std::errc() || end != name.data() + name.size()) return std::nullopt;
  std::error_code ignored;
  if (!fs::equivalent(path.parent_path(), "/proc/self/fd", ignored)) return std::nullopt;
  return number;
}

std::string path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

// Unlike canonical(), this also follows a link to a file that does not exist yet.
fs::path follow_links(fs::path path) {
  for (int links = 0; links < kMaxLinks && !own_descriptor(path); ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

std::string_view advice_for(int error) {
  switch (error) {
    case ENOENT:
      return "Make its folder first.";
    case EISDIR:
      return "Name a file in it.";
    case EACCES:
    case EPERM:
      return "Check the permissions of the file and of its folder.";
    case ENOSPC:
    case EDQUOT:
      return "Free some space, or write elsewhere.";
    case EFBIG:
      return "Raise the limit that `ulimit -f` shows, or write elsewhere.";
    case EPIPE:
      return "The program that was reading it has stopped.";
    default:
      return "Choose another path.";
  }
}

}  // namespace

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)), target_(follow_links(path_)) {
  if (path_.empty()) core::fail(OY_IO_ERROR, "the path of the file to write is empty.");
  open_target();
  if (descriptor_.get() < 0) refuse(errno);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::open_target() {
  struct stat status{};
  if (const std::optional<int> number = own_descriptor(target_)) {
    // Opening it anew would lose the position, and the appending of `>>`.
    descriptor_.reset(fcntl(*number, F_DUPFD_CLOEXEC, 0));
  } else if (stat(path_.c_str(), &status) != 0) {
    if (errno != ENOENT) refuse(errno);
    create_temporary();
  } else if (!S_ISREG(status.st_mode)) {
    descriptor_ = open_existing(path_, O_WRONLY);
  } else {
    // A rename would get round a file's being read-only.
    if (faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS) != 0) refuse(errno);
    create_temporary();
    fchmod(descriptor_.get(), status.st_mode & 0777U);  // some file systems have no permissions
  }
}

// A file without a name leaves nothing behind if the process is killed. Not every file system has
// them, and naming one takes /proc.
void AtomicFile::create_temporary() {
  is_replacing_ = true;
  const fs::path folder = target_.parent_path() / ".";
  descriptor_.reset(open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666));
  if (descriptor_ && access(path_of(descriptor_).c_str(), F_OK) == 0) return;
  name_temporary([this](const char* name) {
    descriptor_ = Descriptor(open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    return static_cast<bool>(descriptor_);
  });
}

template <class Create>
void AtomicFile::name_temporary(const Create& create) {
  static std::atomic<unsigned> counter = 0;
  while (true) {
    // Not mkstemp(), whose files ignore the umask. Nor the target's name, which may be at the
    // limit.
    fs::path name = target_.parent_path() / fmt::format(".opyard-{}-{}.tmp", getpid(), counter++);
    if (create(name.c_str())) {
      temporary_ = std::move(name);
      return;
    }
    if (errno != EEXIST) refuse(errno);
  }
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) refuse(errno);
    if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
  }
}

void AtomicFile::prepare() {
  if (!descriptor_) return;
  // Otherwise a crash could leave the new name on data that never reached the disk.
  if (is_replacing_ && fsync(descriptor_.get()) != 0 && errno != EINVAL) refuse(errno);
  if (is_replacing_ && temporary_.empty()) {
    name_temporary([source = path_of(descriptor_)](const char* name) {
      return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (!descriptor_.reset()) refuse(errno);
}

void AtomicFile::commit() {
  prepare();
  if (is_replacing_ && std::rename(temporary_.c_str(), target_.c_str()) != 0) refuse(errno);
  temporary_.clear();
}

void AtomicFile::refuse(int error) const {
  core::fail(OY_IO_ERROR, "{}: cannot write it: {}. {}", path_.string(), errno_text(error),
             advice_for(error));
}

}  // namespace opyard::loader
