#include "loader/system/input_stream.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/support/fail.hpp"

namespace opyard::loader {

InputStream::InputStream(std::filesystem::path path) : path_(std::move(path)) {
  if (path_.empty()) core::fail(OY_IO_ERROR, "the path of the file to read is empty.");
  // Some programs give their children a socket as standard input, which cannot be opened by name.
  descriptor_ = path_ == "/dev/stdin" ? Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0))
                                      : open_existing(path_, O_RDONLY);
  struct stat status{};
  if (descriptor_.get() < 0 || fstat(descriptor_.get(), &status) != 0) refuse_with_errno();
  if (S_ISREG(status.st_mode)) {
    remaining_ = std::max<off_t>(0, status.st_size - lseek(descriptor_.get(), 0, SEEK_CUR));
  }
}

size_t InputStream::read_into(std::span<char> buffer) {
  size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t count = ::read(descriptor_.get(), buffer.data() + done, buffer.size() - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) refuse_with_errno();
    if (count > 0) done += static_cast<size_t>(count);
  }
  if (remaining_) *remaining_ -= std::min<uint64_t>(*remaining_, done);
  return done;
}

std::string InputStream::read(size_t count) {
  constexpr size_t kStep = size_t{1} << 20U;
  std::string bytes;
  while (bytes.size() < count) {
    const size_t start = bytes.size();
    const size_t wanted = std::min(count - start, kStep);
    bytes.resize(start + wanted);
    const size_t got = read_into(std::span(bytes).subspan(start));
    bytes.resize(start + got);
    if (got < wanted) break;
  }
  return bytes;
}

std::optional<FileKind> InputStream::kind(std::string start) {
  const size_t had = start.size();
  pollfd input{descriptor_.get(), POLLIN, 0};
  if (had < kBytesThatTellAKind && poll(&input, 1, 0) > 0) {
    start.resize(kBytesThatTellAKind);
    const ssize_t count = ::read(descriptor_.get(), start.data() + had, start.size() - had);
    start.resize(had + static_cast<size_t>(std::max<ssize_t>(count, 0)));
  }
  return kind_of_file(start);
}

void InputStream::require_memory(uint64_t bytes) const {
  const uint64_t memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  if (bytes <= memory) return;
  refuse(
      fmt::format("its data needs {} bytes, and this machine's memory has {}. Split it, or if "
                  "it is damaged, save it again.",
                  bytes, memory));
}

void InputStream::refuse(std::string_view problem) const {
  core::fail(OY_IO_ERROR, "{}: {}", path_.string(), problem);
}

void InputStream::refuse_with_errno() const {
  const int error = errno;
  if (error == EISDIR) refuse("this is a folder. Name a file in it.");
  if (error == ENOENT && path_.is_relative()) {
    std::error_code ignored;
    refuse(fmt::format("there is no such file. Check the path, which starts from {}.",
                       std::filesystem::current_path(ignored).string()));
  }
  if (error == ENOENT) refuse("there is no such file. Check the path.");
  refuse(fmt::format("cannot read it: {}. Check the path and its permissions.", errno_text(error)));
}

}  // namespace opyard::loader
