// The streams of one device. The driver's own are made when first needed and kept until the end, so
// a stream's number stays valid in the memory that it has used.
#pragma once

#include <opyard/device.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <opyard/cxx/error.hpp>
#include <span>

#include "core/device/driver.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {
class Streams;
}

struct oy_stream {
  opyard::core::Streams* all = nullptr;
  int number = 0;
  void* native = nullptr;
  std::shared_ptr<const void> device_type;  // held while a caller has this stream
  opyard::core::TurnMutex waiting;          // a thread that waits after another has seen its error
  uint64_t id = 0;                          // never used again in the process
  // The first failure that nobody has heard of, or else the latest. Its Streams' lock guards these.
  std::optional<opyard::Error> failure;
  uint64_t failure_number = 0;  // of the latest, among those of the device
  bool is_reported = true;
};

namespace opyard::core {

inline constexpr int kMaxStreams = 64;

// One bit for each stream's number.
using StreamSet = uint64_t;
inline constexpr StreamSet kAllStreams = ~StreamSet{0};

inline StreamSet only(const oy_stream& stream) { return StreamSet{1} << stream.number; }

class Streams {
 public:
  explicit Streams(const Driver& driver);
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;
  ~Streams();

  oy_stream& default_stream() { return streams_.front(); }
  void* native(int number) const { return streams_.at(number).native; }

  oy_stream& take(std::shared_ptr<const void> device_type);
  // Returns what kept the device type alive, which may be the end of this object.
  std::shared_ptr<const void> give_back(oy_stream& stream);

  // Waits, and keeps any error for wait_for().
  void drain(StreamSet which) noexcept;
  // Holds the stream's later work back until the work so far of the others is done.
  void put_behind(const oy_stream& stream, StreamSet others) noexcept;
  uint64_t failure_count() const { return failure_count_; }

  template <class Visit>
  void for_each(StreamSet which, const Visit& visit) {
    const std::lock_guard lock(mutex_);
    for (oy_stream& stream : std::span(streams_).first(created_)) {
      if ((which & only(stream)) != 0) visit(stream);
    }
  }

 private:
  void create_next();

  const Driver& driver_;
  Mutex mutex_;
  std::array<oy_stream, kMaxStreams> streams_;
  int created_ = 0;
  std::atomic<uint64_t> failure_count_{0};
};

}  // namespace opyard::core
