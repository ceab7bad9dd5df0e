#include "core/device/streams.hpp"

#include <bit>
#include <utility>

#include "core/support/fail.hpp"

namespace opyard::core {

Streams::Streams(const Driver& driver) : driver_(driver) { create_next(); }

Streams::~Streams() {
  drain(kAllStreams);
  for (int i = 0; i < created_; ++i) driver_.free_stream(native(i));
}

void Streams::create_next() {
  static constinit std::atomic<uint64_t> last_id{0};
  oy_stream& stream = streams_.at(created_);
  stream.id = ++last_id;
  stream.native = driver_.new_stream();
  stream.all = this;
  stream.number = created_++;
}

oy_stream& Streams::take(std::shared_ptr<const void> device_type) {
  const std::lock_guard lock(mutex_);
  int number = 1;
  while (number < created_ && streams_.at(number).device_type != nullptr) ++number;
  if (number == kMaxStreams) {
    fail(OY_LIMIT_EXCEEDED, "{} has {} streams besides its default one. Free some first.",
         driver_.name(), kMaxStreams - 1);
  }
  if (number == created_) create_next();
  streams_.at(number).device_type = std::move(device_type);
  return streams_.at(number);
}

std::shared_ptr<const void> Streams::give_back(oy_stream& stream) {
  const std::lock_guard lock(mutex_);
  return std::move(stream.device_type);
}

void Streams::drain(StreamSet which) noexcept {
  std::unique_lock lock(mutex_);
  const int count = created_;
  lock.unlock();
  for (int i = 0; i < count; ++i) {
    oy_stream& stream = streams_[i];
    if ((which & only(stream)) == 0) continue;
    const std::lock_guard in_turn(stream.waiting);
    try {
      driver_.synchronize(stream.native);
    } catch (const Error& error) {
      const std::lock_guard keeping(mutex_);
      stream.failure_number = ++failure_count_;
      if (std::exchange(stream.is_reported, false)) stream.failure = error;
    }
  }
}

void Streams::put_behind(const oy_stream& stream, StreamSet others) noexcept {
  const auto free_event = [&](void* event) { driver_.free_event(event); };
  others = driver_.has_streams() ? others & ~only(stream) : 0;
  try {
    for (; others != 0; others &= others - 1) {
      const std::unique_ptr<void, decltype(free_event)> done(
          driver_.record_event(native(std::countr_zero(others))), free_event);
      driver_.hold_back(stream.native, done.get());
    }
  } catch (const std::exception&) {
    drain(others);  // slower than an event, but as safe
  }
}

}  // namespace opyard::core
