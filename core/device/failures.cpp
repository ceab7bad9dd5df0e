#include "core/device/failures.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/registry/runtime.hpp"
#include "core/support/fail.hpp"

namespace opyard::core {
namespace {

ThreadState& this_thread_of(const DeviceSlot& slot) {
  return Runtime::from(slot.runtime.get()).this_thread();
}

StreamAccount& account_for(std::vector<StreamAccount>& accounts, const oy_stream& stream) {
  const auto found = std::ranges::find(accounts, stream.id, &StreamAccount::stream);
  return found != accounts.end() ? *found : accounts.emplace_back(StreamAccount{stream.id});
}

}  // namespace

uint64_t note_work(const DeviceSlot& slot, const oy_stream& stream) {
  uint64_t& since = account_for(this_thread_of(slot).stream_accounts, stream).working_since;
  since = std::min(since, stream.all->failure_count());
  return since;
}

void wait_for(const DeviceSlot& slot, Streams& streams, StreamSet which, Lease* read) {
  ThreadState& thread = this_thread_of(slot);
  std::vector<StreamAccount>& accounts = thread.stream_accounts;
  streams.drain(which);
  thread.lane.close();  // its next call must open an account again
  const uint64_t read_since = read != nullptr
                                  ? read->known_failures.exchange(streams.failure_count())
                                  : StreamAccount::kIdle;
  streams.for_each(which, [&](oy_stream& stream) {
    StreamAccount& account = account_for(accounts, stream);
    const uint64_t since = std::exchange(account.working_since, StreamAccount::kIdle);
    if (!stream.failure) {
      std::erase_if(accounts, [&](const StreamAccount& each) { return each.stream == stream.id; });
      return;
    }
    const bool is_first = !std::exchange(stream.is_reported, true);
    const uint64_t known = std::max(account.heard, std::min(since, read_since));
    if (!is_first && stream.failure_number <= known) return;
    account.heard = stream.failure_number;
    if (is_first) throw Error(*stream.failure);
    fail(stream.failure->code(),
         "{}\n  Another thread on the same stream was told too, and the work may have been its "
         "own. Give each thread a stream to keep their errors apart.",
         stream.failure->what());
  });
}

}  // namespace opyard::core
