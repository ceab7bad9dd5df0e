#include "torch_stable/calls/scope.hpp"

#include <mutex>
#include <vector>

#include "common/fail.hpp"

namespace opyard::torch_stable {
namespace {

std::atomic<const oy_host*> process_host{nullptr};
thread_local Scope* innermost_scope = nullptr;

struct OpenSessions {
  static OpenSessions& get() {
    static auto& all = *new OpenSessions;  // a library's thread may outlive the static objects
    return all;
  }

  std::mutex mutex;
  std::vector<std::weak_ptr<Session>> sessions;
};

void leave_as_guest(Session& session) {
  --session.guests;
  session.guests.notify_all();
}

// The session's last call waits for its guests, so the runtime stays open for them.
std::shared_ptr<Session> join_as_guest() {
  OpenSessions& all = OpenSessions::get();
  const std::lock_guard lock(all.mutex);
  for (const std::weak_ptr<Session>& each : all.sessions) {
    std::shared_ptr<Session> session = each.lock();
    if (session == nullptr) continue;
    ++session->guests;
    if (session->calls > 0) return session;
    leave_as_guest(*session);
  }
  common::fail(OY_NOT_IMPLEMENTED,
               "a library can use the runtime only while one of its kernels is running.");
}

}  // namespace

const oy_host& host() noexcept { return *process_host.load(std::memory_order_relaxed); }

Session::Session(const Library& root) : root(root), threads(root.option<int64_t>("threads")) {}

std::shared_ptr<Session> Session::open(const Library& root) {
  process_host = root.host();
  auto session = std::make_shared<Session>(root);
  OpenSessions& all = OpenSessions::get();
  const std::lock_guard lock(all.mutex);
  std::erase_if(all.sessions, [](const auto& each) { return each.expired(); });
  all.sessions.push_back(session);
  return session;
}

// A call within a guest's must not count, or it would wait for that guest.
Scope::Scope(Session& session, KernelFacts facts)
    : session_(session),
      facts_(facts),
      is_counted_(outer_ == nullptr || &outer_->session_ != &session) {
  if (is_counted_) ++session.calls;
  innermost_scope = this;
}

Scope::Scope(const Scope& leader, uint32_t thread_index)
    : session_(leader.session_),
      facts_(leader.facts_),
      thread_index_(thread_index),
      is_helper_(true) {
  innermost_scope = this;
}

Scope::Scope() : borrowed_(join_as_guest()), session_(*borrowed_), is_helper_(true) {
  innermost_scope = this;
}

Scope::~Scope() {
  innermost_scope = outer_;
  if (borrowed_ != nullptr) leave_as_guest(session_);
  if (!is_counted_ || --session_.calls > 0) return;
  while (const uint32_t guests = session_.guests) session_.guests.wait(guests);
}

Scope* Scope::current() noexcept { return innermost_scope; }

void*& Scope::use_gpu(int32_t gpu) {
  if (!facts_.absent_cuda.empty()) {
    common::fail(OY_NOT_FOUND,
                 "its library needs {} to use the GPU, which was not found when it was loaded. "
                 "Install that, add its folder to LD_LIBRARY_PATH, or list its file in "
                 "\"libraries\" too.",
                 facts_.absent_cuda);
  }
  return gpu_.stream_on(gpu);
}

}  // namespace opyard::torch_stable
