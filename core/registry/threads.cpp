#include "core/registry/threads.hpp"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "core/support/fail.hpp"
#include "core/tensor/fake_mode.hpp"

namespace opyard::core {
namespace {

long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

bool has_membarrier() {
  const long commands = membarrier(MEMBARRIER_CMD_QUERY);
  return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

// Signing up can take milliseconds, so it waits until a second thread makes it necessary.
bool fence_all_threads() {
  return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0 ||
         (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 &&
          membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0);
}

}  // namespace

// The runtimes that one thread has used, which it leaves when it ends. A pthread key holds them
// rather than a thread_local, so that calls from other thread-exit and static destructors work.
class Memberships {
 public:
  static pthread_key_t key() {
    static const pthread_key_t made = create_key();
    return made;
  }

  static Memberships& of_this_thread() {
    if (void* known = pthread_getspecific(key())) return *static_cast<Memberships*>(known);
    auto created = std::make_unique<Memberships>();
    if (pthread_setspecific(key(), created.get()) != 0) throw std::bad_alloc();
    return *created.release();
  }

  ~Memberships() {
    for (const Entry& entry : entries_) {
      if (const auto alive = entry.lifetime.lock()) {
        release_mode(entry.state->fake_mode);
        entry.threads->leave(*entry.state);
      }
    }
  }

  ThreadState& state_in(Threads& threads, const std::weak_ptr<const void>& lifetime) {
    for (const Entry& entry : entries_) {
      if (entry.threads == &threads && !entry.lifetime.expired()) return *entry.state;
    }
    std::erase_if(entries_, [](const Entry& entry) { return entry.lifetime.expired(); });
    entries_.reserve(entries_.size() + 1);
    entries_.push_back({lifetime, &threads, &threads.join()});
    return *entries_.back().state;
  }

  void close_lanes() const {
    for (const Entry& entry : entries_) {
      if (const auto alive = entry.lifetime.lock()) entry.state->lane.close();
    }
  }

 private:
  struct Entry {
    std::weak_ptr<const void> lifetime;
    Threads* threads;
    ThreadState* state;
  };

  static pthread_key_t create_key() {
    pthread_key_t key{};
    if (pthread_key_create(&key, [](void* own) { delete static_cast<Memberships*>(own); }) != 0) {
      fail(OY_LIMIT_EXCEEDED, "this process has no pthread key left for opyard.");
    }
    return key;
  }

  std::vector<Entry> entries_;
};

// In a forked child the other threads are gone, and a new one may get the thread pointer of one of
// them, and with that its state.
class Forks {
 public:
  static void watch(Threads& threads) {
    const std::lock_guard lock(mutex_);
    Memberships::key();  // here no fork can interrupt its making
    if (watched_ == nullptr) watched_ = new std::vector<Threads*>;
    watched_->push_back(&threads);
  }

  static void forget(Threads& threads) {
    const std::lock_guard lock(mutex_);
    std::erase(*watched_, &threads);
  }

  static void drop_other_threads() {
    if (watched_ == nullptr) return;
    for (Threads* threads : *watched_) {
      for (size_t i = threads->members_.size(); i-- > 0;) {
        ThreadState& member = *threads->members_[i];
        if (member.thread != Threads::this_thread()) threads->leave(member);
      }
    }
  }

 private:
  static constinit inline Mutex mutex_;
  // Never freed: runtimes may outlive static objects.
  static constinit inline std::vector<Threads*>* watched_ = nullptr;
};

namespace {

[[gnu::constructor]] void drop_other_threads_in_children() {
  pthread_atfork(nullptr, nullptr, Forks::drop_other_threads);
}

}  // namespace

Threads::Threads(Barrier barrier)
    : calls_must_fence_(barrier == Barrier::FenceInEachCall || !has_membarrier()) {
  Forks::watch(*this);
}

Threads::~Threads() { Forks::forget(*this); }

ThreadState& Threads::find_elsewhere(const std::weak_ptr<const void>& lifetime) {
  return Memberships::of_this_thread().state_in(*this, lifetime);
}

void Threads::close_lanes_of_this_thread() { Memberships::of_this_thread().close_lanes(); }

ThreadState& Threads::join() {
  const std::lock_guard lock(mutex_);
  members_.reserve(members_.size() + 1);
  ThreadState* state = &home_of(this_thread());
  if (calls_must_fence_ || state->thread.load(std::memory_order_relaxed) != 0) {
    state = &homeless_.emplace_back();
  }
  state->thread.store(this_thread(), std::memory_order_relaxed);
  members_.push_back(state);
  return *state;
}

void Threads::leave(ThreadState& state) {
  const std::lock_guard lock(mutex_);
  std::erase(members_, &state);
  state.end_call();
  state.keys = {};
  state.running = nullptr;
  state.outermost_kernel = {};
  state.lane = {};
  state.offer = nullptr;
  state.in_inference_mode = false;
  state.streams.clear();
  state.stream_accounts.clear();
  state.fake_mode = nullptr;
  state.thread.store(0, std::memory_order_relaxed);
  homeless_.remove_if([&](const ThreadState& other) { return &other == &state; });
}

Epoch Threads::oldest_in_use() {
  // A thread that joins after this lock is released sees all that was published before.
  const std::lock_guard lock(mutex_);
  const bool alone = std::all_of(members_.begin(), members_.end(), [](const ThreadState* member) {
    return member->thread.load(std::memory_order_relaxed) == this_thread();
  });
  if (calls_must_fence_) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
  } else if (!alone && !fence_all_threads()) {
    return 0;  // nothing is known to be unused, so nothing is freed
  }
  Epoch oldest = now();
  for (const ThreadState* member : members_) {
    const Epoch entered = member->entered.load(std::memory_order_acquire);
    if (entered != ThreadState::kIdle) oldest = std::min(oldest, entered);
  }
  return oldest;
}

}  // namespace opyard::core
