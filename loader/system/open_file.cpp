#include "loader/system/open_file.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <chrono>
#include <thread>

namespace opyard::loader {
namespace {

constexpr std::chrono::milliseconds kPatience{2000};
constexpr std::chrono::milliseconds kPause{10};

Descriptor open_at_once(const std::filesystem::path& path, int access) {
  return Descriptor(static_cast<int>(
      TEMP_FAILURE_RETRY(open(path.c_str(), access | O_CLOEXEC | O_NOCTTY | O_NONBLOCK))));
}

Descriptor made_blocking(Descriptor file) {
  if (file) fcntl(file.get(), F_SETFL, fcntl(file.get(), F_GETFL) & ~O_NONBLOCK);
  return file;
}

// Takes nothing out of the pipe.
bool has_had_a_writer(const Descriptor& pipe) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return true;
  const Descriptor reader(ends[0]);
  const Descriptor writer(ends[1]);
  pollfd state{.fd = pipe.get(), .events = POLLIN};
  return tee(pipe.get(), writer.get(), 1, SPLICE_F_NONBLOCK) != 0 || poll(&state, 1, 0) != 0;
}

template <class Condition>
bool comes_true(const Condition& holds) {
  for (auto left = kPatience; !holds(); left -= kPause) {
    if (left.count() == 0) return false;
    std::this_thread::sleep_for(kPause);
  }
  return true;
}

bool is_pipe(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_fifo(path, ignored);
}

}  // namespace

Descriptor open_to_read(const std::filesystem::path& path) {
  Descriptor file = open_at_once(path, O_RDONLY);
  if (file && is_pipe(path) && !comes_true([&] { return has_had_a_writer(file); })) {
    file.reset();
    errno = kLonelyPipe;
  }
  return made_blocking(std::move(file));
}

Descriptor open_to_write(const std::filesystem::path& path) {
  const bool may_lack_reader = is_pipe(path);
  Descriptor file;
  const auto is_settled = [&] {
    file = open_at_once(path, O_WRONLY);
    return file || errno != ENXIO || !may_lack_reader;
  };
  if (!comes_true(is_settled)) errno = kLonelyPipe;
  return made_blocking(std::move(file));
}

}  // namespace opyard::loader
