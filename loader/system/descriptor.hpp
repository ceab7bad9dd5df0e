#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <system_error>
#include <utility>

namespace opyard::loader {

// Owns a file descriptor. A negative one stands for none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  // False, with errno set, if closing the old one failed.
  bool reset(int number = -1) noexcept {
    const int old = std::exchange(number_, number);
    return old < 0 || close(old) == 0;
  }

 private:
  int number_;
};

// On a named pipe this waits for the other end, or for a signal such as Ctrl-C's. On failure there
// is no descriptor, and errno says why.
inline Descriptor open_existing(const std::filesystem::path& path, int access) {
  return Descriptor(open(path.c_str(), access | O_CLOEXEC | O_NOCTTY));
}

// strerror(), but safe on any thread.
inline std::string errno_text(int number) { return std::generic_category().message(number); }

}  // namespace opyard::loader
