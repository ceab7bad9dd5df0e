#include "loader/plugin/stderr_log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "core/support/abi.hpp"
#include "core/support/forks.hpp"
#include "core/support/text.hpp"

namespace opyard::loader {

core::Log::Sink stderr_log() {
  // Not in spdlog's registry, which belongs to the host program.
  auto logger = std::make_shared<spdlog::logger>(
      "opyard", std::make_shared<spdlog::sinks::stderr_color_sink_st>());
  logger->set_pattern("%n: %^%l%$: %v");
  logger->set_level(spdlog::level::warn);

  const std::string wanted = core::to_lower(core::text_or_empty(std::getenv("OPYARD_LOG")));
  const spdlog::level::level_enum named = spdlog::level::from_str(wanted);
  if (named != spdlog::level::off || wanted == "off") {
    logger->set_level(named);
  } else if (!wanted.empty()) {
    logger->warn("OPYARD_LOG is \"{}\". Use debug, info, warning, error or off.", wanted);
  }

  return [logger](oy_log_level level, const std::string& message) {
    constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                    spdlog::level::err};
    static constinit core::Mutex printing;  // spdlog's own would stay locked in a forked child
    const std::lock_guard lock(printing);
    logger->log(kLevels.at(level), spdlog::string_view_t(core::printable(message)));
  };
}

}  // namespace opyard::loader
