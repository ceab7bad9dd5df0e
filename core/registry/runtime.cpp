#include "core/registry/runtime.hpp"

#include <new>

#include "core/registry/library.hpp"

namespace opyard::core {

Runtime::Runtime(Log::Sink sink, Barrier barrier)
    : threads(barrier),
      registry_(*this),
      log_(std::make_shared<Log>(std::move(sink))),
      program_(add_owner(Owner::Kind::Program, {})),
      manifest_(add_owner(Owner::Kind::Manifest, {})),
      lingering_(std::make_shared<std::atomic<size_t>>()) {}

Runtime::Handle Runtime::create(Log::Sink sink, Barrier barrier) {
  const std::shared_ptr<Runtime> runtime(new Runtime(std::move(sink), barrier));
  runtime->self_ = runtime;
  runtime->lifetime_ = runtime;
  return Handle(runtime.get());
}

std::shared_ptr<Owner> Runtime::add_owner(Owner::Kind kind, PluginSettings settings) {
  auto owner = std::make_shared<Owner>(kind, std::move(settings), log_);
  owner->root = std::make_unique<Library>(*this, owner);
  return owner;
}

size_t Runtime::collect() {
  write([](Registry&) {});
  return *lingering_;
}

void Runtime::log(oy_log_level level, const std::string& message) const {
  try {
    log_->write(level, message);
  } catch (const std::bad_alloc&) {
    return;
  }
}

void Runtime::discard(Owner& owner) noexcept {
  Leftovers unused;  // it goes after the lock does
  const std::lock_guard lock(mutex_);
  owner.root->shut(unused.registrations);
}

// It allocates nothing, since it also follows a load that ran out of memory.
void Runtime::close() noexcept {
  const std::shared_ptr<Runtime> self = std::move(self_);
  closed_ = true;
  {
    std::unique_ptr<const KeyLayout> layout;
    Leftovers last;
    std::list<Leftovers> earlier;
    const std::lock_guard lock(mutex_);
    layout = registry_.clear();
    earlier = registry_.retired.collect_all();
    std::swap(last, registry_.retired.newest());
    program_->root->shut(last.registrations);
    manifest_->root->shut(last.registrations);
    for (const auto& plugin : registry_.plugins) plugin->root->shut(last.registrations);
  }
  // Last in, first out: a plugin may have used an earlier one's extension.
  for (;;) {
    std::shared_ptr<Owner> plugin;  // it goes after the lock does
    const std::lock_guard lock(mutex_);
    if (registry_.plugins.empty()) return;
    plugin = std::move(registry_.plugins.back());
    registry_.plugins.pop_back();
  }
}

}  // namespace opyard::core
