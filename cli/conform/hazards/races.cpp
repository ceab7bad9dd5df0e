#include "cli/conform/hazards/races.hpp"

#include <algorithm>
#include <barrier>
#include <deque>
#include <optional>

#include "cli/conform/fault.hpp"
#include "cli/conform/hazards/device_bytes.hpp"
#include "cli/conform/hazards/launch.hpp"
#include "cli/conform/hazards/threads.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {
namespace {

constexpr double kSecondsForAPiece = 0.002;  // of each thread's calls
constexpr double kLeastCalls = 6;
constexpr double kMostCalls = 64;

struct Racer {
  Racer(const Repertoire& repertoire, const Piece& piece, uint64_t number)
      : take(repertoire, piece, number), alone(outputs_alone(take)) {}

  Take take;
  Outputs alone;
  std::deque<Launch> launches;
  std::vector<Outputs> outputs;
};

// The threads make the same call, so that they take the same path, but with values of their own.
std::string race_on(const Repertoire& repertoire, const Piece& piece, bool has_own_streams) {
  const Target& target = piece.subject->target;
  std::deque<Racer> racers;
  for (size_t i = 0; i < kRacingThreads; ++i) {
    if (racers.emplace_back(repertoire, piece, i).alone.empty()) return "";
  }
  const double seconds = seconds_for_call(racers.front().take);
  const auto calls =
      static_cast<size_t>(std::clamp(kSecondsForAPiece / seconds, kLeastCalls, kMostCalls));
  const bool writes = std::ranges::any_of(target.schema().arguments, &core::Parameter::is_written);
  for (Racer& racer : racers) {
    for (size_t i = 0; i < (writes ? calls : 1); ++i) racer.launches.emplace_back(racer.take);
  }
  const DeviceRef device({&core::kHost, target.op->runtime}, target.device);
  race([&](size_t thread) {
    Racer& racer = racers[thread];
    const Stream stream = has_own_streams ? device.new_stream() : Stream(nullptr, nullptr);
    std::optional<StreamGuard> on_stream;
    if (stream) on_stream.emplace(device, stream);
    // A call on a device may return long before its work is done.
    run_with_interruptions(is_added(target.device) ? 0 : seconds / 2, [&] {
      for (size_t i = 0; i < calls; ++i) {
        racer.outputs.push_back(racer.launches[writes ? i : 0].start());
      }
    });
  });
  wait_for(target);
  for (const Racer& racer : racers) {
    for (const Outputs& outputs : racer.outputs) {
      std::string difference =
          difference_from(racer.alone, fetched(outputs), racer.take, repertoire.bundled);
      if (!difference.empty()) return difference;
    }
  }
  return "";
}

void try_races(const Repertoire& repertoire, bool has_own_streams, const char* when) {
  const size_t count = repertoire.is_quick ? 2 : has_own_streams ? 6 : 12;
  for (const Piece* piece : spread_of(repertoire, count)) {
    std::string difference;
    try {
      difference = race_on(repertoire, *piece, has_own_streams);
    } catch (const Error& error) {
      if (error.code() == OY_OUT_OF_MEMORY) throw;
      difference = fmt::format("it failed: {}", error.what());
    }
    if (difference.empty()) continue;
    throw Fault("race",
                "with {}, {}\nSeveral threads may be in a kernel at once. Give each call its own "
                "workspace and parameters, as from tensor_new(), or guard those that are shared "
                "until the call's work is done with them.",
                when, difference);
  }
}

}  // namespace

std::vector<Exercise> races_for(const std::shared_ptr<const Repertoire>& repertoire) {
  std::vector<Exercise> exercises;
  const auto add = [&](bool has_own_streams, const char* when) {
    exercises.push_back(
        {fmt::format("(with {})", when), [=] { try_races(*repertoire, has_own_streams, when); }});
  };
  add(false, "calls from several threads at once");
  const Target& target = repertoire->pieces.front().subject->target;
  const DeviceBytes device({&core::kHost, target.op->runtime}, target.device);
  if (is_added(target.device) && device.has_streams()) {
    add(true, "calls from several threads at once, each on its own stream");
  }
  return exercises;
}

}  // namespace opyard::cli::conform
