// oneDNN crashes if memory runs out while it compiles or inside its parallel regions, and its locks
// stay locked in a child that is forked while it runs. So each use of it needs a permit, and the
// plugin's own loops do the work when there is none.
#pragma once

#include <cstddef>

namespace opyard::cpu::onednn {

class Permit {
 public:
  // For at most that many threads. `bytes` is what the work needs beside oneDNN's usual buffers.
  Permit(int threads, size_t bytes);
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit();

  explicit operator bool() const { return threads_ > 0; }
  int threads() const { return threads_; }

  // Whether the caller may allocate that much, and still leave oneDNN enough.
  bool leaves_room_after(size_t bytes) const;

 private:
  int threads_;
  size_t promised_ = 0;  // stays 0 where memory is not limited
};

}  // namespace opyard::cpu::onednn
