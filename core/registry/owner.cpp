#include "core/registry/owner.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/registry/library.hpp"
#include "core/support/float_mode.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {

Owner::Owner(Kind kind, PluginSettings settings, std::shared_ptr<Log> log)
    : kind(kind),
      settings(std::move(settings)),
      log(std::move(log)),
      phase(kind == Kind::Program ? Phase::Live : Phase::Staging) {}

Owner::~Owner() {
  const ForkDelay closing;
  const KeptFloatMode float_mode;
  if (entries.close != nullptr) entries.close(state);
  code.reset();
  if (counted_in_ != nullptr) --*counted_in_;
}

void Owner::count_until_closed(std::shared_ptr<std::atomic<size_t>> count) noexcept {
  counted_in_ = std::move(count);
  ++*counted_in_;
}

std::string Owner::describe() const {
  if (kind == Kind::Plugin) return fmt::format("plugin \"{}\"", settings.name);
  return kind == Kind::Program ? "the program" : "the manifest";
}

std::string Origin::source() const {
  return file.empty() || line == 0 ? file : fmt::format("{}:{}", file, line);
}

std::string Origin::describe() const {
  if (owner == nullptr) return "opyard itself";
  return file.empty() ? owner->describe() : fmt::format("{} ({})", owner->describe(), source());
}

}  // namespace opyard::core
