#include "cli/conform/hazards/chains.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <optional>

#include "cli/conform/fault.hpp"
#include "cli/conform/hazards/device_bytes.hpp"
#include "cli/conform/hazards/launch.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "program/passes/coverage.hpp"

namespace opyard::cli::conform {
namespace {

constexpr double kBacklogSeconds = 0.002;
constexpr double kDeepSeconds = 0.1;
constexpr double kDeepestChain = 1100;  // more than most queues of commands hold
constexpr size_t kTakesInDeepChain = 7;

Tensor zeros_like_on_cpu(const Tensor& storage) {
  Tensor zeros = empty(&core::kHost, storage.sizes(), storage.dtype());
  std::memset(zeros.data(), 0, zeros.numel() * element_size(zeros.dtype()));
  return zeros;
}

// A kernel of the device that can pass floats on unchanged.
struct Relay {
  const char* op;
  double neutral;
};

constexpr std::array<Relay, 2> kRelays = {{{"aten::add.Tensor", -0.0}, {"aten::mul.Tensor", 1}}};

const Relay* relay_for(const DeviceBytes& device, DType dtype) {
  const auto is_native = [&](const Relay& relay) {
    return core::Runtime::from(device.runtime().get()).read([&](const core::Registry& all) {
      const core::Key& key = core::graph::backend_key(all, device.device());
      return core::graph::cover(all, relay.op, key, {{0, dtype}, {1, dtype}}).service ==
             core::graph::Service::Native;
    });
  };
  const auto* found = std::ranges::find_if(kRelays, is_native);
  return is_floating(dtype) && found != kRelays.end() ? found : nullptr;
}

// The kernel's largest call, and how many of those keep the device busy for a while.
struct Ballast {
  explicit Ballast(const Repertoire& repertoire)
      : take(repertoire, *spread_of(repertoire, 1).back(), kNumber) {
    if (outputs_alone(take).empty()) return;
    calls = static_cast<int>(std::clamp(kBacklogSeconds / seconds_for_call(take), 2.0, 200.0));
  }

  static constexpr uint64_t kNumber = uint64_t{1} << 24U;  // of no other take

  Take take;
  int calls = 0;
};

struct Attempt {
  std::vector<const Piece*> pieces;
  size_t rounds = 1;  // of a deep chain, each of which calls them all again
};

// The calls of one attempt, and the work that keeps the device busy before them.
class Chain {
 public:
  Chain(const Repertoire& repertoire, const Ballast& ballast, const Attempt& attempt,
        uint64_t& takes)
      : repertoire_(repertoire),
        device_({&core::kHost, ballast.take.target().op->runtime}, ballast.take.target().device),
        copies_(device_),
        ballast_launch_(ballast.take),
        ballast_calls_(ballast.calls),
        rounds_(attempt.rounds) {
    for (const Piece* piece : attempt.pieces) {
      launches_.emplace_back(takes_.emplace_back(repertoire, *piece, takes++));
    }
  }

  void withdraw_at_once() {
    keep_busy();
    for (Launch& launch : launches_) {
      outputs_.push_back(launch.start());
      launch.withdraw_arguments();
    }
  }

  void call_very_often() {
    keep_busy();
    for (size_t round = 0; round < rounds_; ++round) {
      for (Launch& launch : launches_) outputs_.push_back(launch.start());
    }
  }

  void read_at_once() {
    keep_busy();
    for (Launch& launch : launches_) outputs_.push_back(fetched(launch.start()));
  }

  void overwrite_from_host() { overwrite_arguments(Device::cpu()); }
  void overwrite_on_device() { overwrite_arguments(device_.device()); }

  void copy_arguments_in() {
    copies_.enqueue();
    for (Launch& launch : launches_) launch.move_arguments([&](auto& it) { return copied(it); });
    for (Launch& launch : launches_) outputs_.push_back(launch.start());
  }

  void copy_results_out() {
    keep_busy();
    for (Launch& launch : launches_) {
      outputs_.push_back(moved(launch.start(), [&](const Tensor& it) { return copied(it); }));
    }
  }

  void compute_arguments() {
    prepare_relays();
    copies_.enqueue();
    for (const Tensor& storage : ballast_launch_.read_storages()) {
      for (int i = 0; i < 16; ++i) relayed(storage);
    }
    for (Launch& launch : launches_) launch.move_arguments([&](auto& it) { return relayed(it); });
    for (Launch& launch : launches_) outputs_.push_back(launch.start());
  }

  void compute_with_results() {
    prepare_relays();
    keep_busy();
    for (Launch& launch : launches_) {
      outputs_.push_back(moved(launch.start(), [&](const Tensor& it) { return relayed(it); }));
    }
  }

  // Work that went to the default stream by mistake is then still waiting when it is read.
  void use_another_stream() {
    keep_busy();
    const Stream side = device_.api().new_stream();
    const StreamGuard on_side(device_.api(), side);
    for (Launch& launch : launches_) outputs_.push_back(fetched(launch.start()));
  }

  // Says what differs from the same calls when each is made alone.
  std::string run(void (Chain::*steps)()) {
    std::string failure;
    try {
      (this->*steps)();
      copies_.end();
      device_.api().synchronize();
      for (Outputs& outputs : outputs_) outputs = fetched(outputs);
    } catch (const Error& error) {
      if (error.code() == OY_OUT_OF_MEMORY) throw;
      failure = fmt::format("it failed: {}", error.what());
    }
    if (!failure.empty() && std::ranges::all_of(takes_, is_valid)) return failure;
    for (size_t i = 0; i < takes_.size(); ++i) {
      const Outputs alone = outputs_alone(takes_[i]);
      if (alone.empty() && !failure.empty()) return "";  // its new values make an invalid call
      if (alone.empty() || !failure.empty()) continue;
      for (size_t call = i; call < outputs_.size(); call += takes_.size()) {
        std::string found = difference_from(alone, outputs_[call], takes_[i], repertoire_.bundled);
        if (!found.empty()) return found;
      }
    }
    return failure;
  }

 private:
  // The kernel's own calls come last, since a driver's copy may wait for the queue.
  void keep_busy() {
    copies_.enqueue();
    for (int i = 0; i < ballast_calls_; ++i) ballast_launch_.start();
  }

  void overwrite_arguments(Device source) {
    std::vector<std::vector<std::pair<Tensor, Tensor>>> copies;
    for (const Launch& launch : launches_) {
      copies.emplace_back();
      for (const Tensor& storage : launch.read_storages()) {
        copies.back().emplace_back(
            storage, placed(zeros_like_on_cpu(storage), source, device_.runtime().get()));
      }
    }
    keep_busy();
    for (size_t i = 0; i < launches_.size(); ++i) {
      outputs_.push_back(launches_[i].start());
      for (const auto& [storage, zeros] : copies[i]) DeviceBytes::copy(storage, zeros);
    }
  }

  static Outputs moved(Outputs outputs, const std::function<Tensor(const Tensor&)>& move) {
    for (NamedTensor& output : outputs) {
      const Tensor& tensor = output.tensor;
      if (!is_added(tensor.device()) || tensor.get()->layout != nullptr) continue;
      output.tensor = viewed_like(tensor, move(whole_storage(tensor)));
    }
    return outputs;
  }

  Tensor copied(const Tensor& storage) const {
    Tensor copy = device_.runtime().empty(storage.sizes(), storage.dtype(), storage.device());
    DeviceBytes::copy(copy, storage);
    return copy;
  }

  void prepare_relays() {
    for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16}) {
      const Relay* relay = relay_for(device_, dtype);
      if (relay == nullptr) continue;
      const Tensor neutral = repertoire_.bundled.empty({kLongestRelayed}, dtype);
      repertoire_.bundled.op("aten::fill_.Scalar")(neutral, relay->neutral);
      relays_[dtype] = {relay->op, placed(neutral, device_.device(), device_.runtime().get())};
    }
  }

  Tensor relayed(const Tensor& storage) const {
    const auto relay = relays_.find(storage.dtype());
    if (relay == relays_.end() || storage.numel() > kLongestRelayed) return storage;
    const auto& [op, neutral] = relay->second;
    return device_.runtime().op(op)(storage, neutral.as_strided(storage.sizes(), {}, 0));
  }

  static constexpr int64_t kLongestRelayed = 40'000;

  const Repertoire& repertoire_;
  DeviceBytes device_;
  Backlog copies_;
  Launch ballast_launch_;
  int ballast_calls_;
  size_t rounds_;
  std::deque<Take> takes_;
  std::deque<Launch> launches_;
  std::vector<Outputs> outputs_;
  std::map<DType, std::pair<const char*, Tensor>> relays_;
};

enum class Length { Single, Several, Deep, Large };  // a step that waits ends the backlog
enum class Needs { Nothing, Relay, Streams, LargePiece };

struct Hazard {
  void (Chain::*steps)();
  Length length;
  Needs needs;
  const char* kind;
  const char* when;
  const char* advice;
};

constexpr const char* kCopiesWait =
    "The driver's copy() must wait its turn behind the kernels in its stream.";

constexpr std::array<Hazard, 13> kHazards = {{
    {&Chain::read_at_once, Length::Single, Needs::Nothing, "order",
     "a copy to the host right after the call", kCopiesWait},
    {&Chain::overwrite_from_host, Length::Single, Needs::Nothing, "order",
     "a copy from the host into its arguments right after the call", kCopiesWait},
    {&Chain::copy_results_out, Length::Several, Needs::Nothing, "order",
     "a copy of its results within the device right after the call",
     "The driver's copy() must wait its turn behind the kernels in its stream, and calls that are "
     "still enqueued must not share parameters or scratch memory."},
    {&Chain::withdraw_at_once, Length::Several, Needs::Nothing, "lifetime",
     "calls in a row, whose arguments are overwritten and freed as each returns",
     "Arguments are borrowed until the kernel returns. Enqueued work needs its own copy of the "
     "sizes, strides, lists and host scalars that it reads, and scratch memory that lasts."},
    {&Chain::overwrite_on_device, Length::Several, Needs::Nothing, "order",
     "a copy within the device into its arguments right after the call", kCopiesWait},
    {&Chain::copy_arguments_in, Length::Several, Needs::Nothing, "order",
     "arguments that a copy within the device has yet to write",
     "A kernel must wait its turn behind the copies in its stream, also where it reads a tensor on "
     "the host."},
    {&Chain::compute_arguments, Length::Several, Needs::Relay, "order",
     "arguments that another kernel has yet to compute",
     "A kernel must wait its turn behind the other kernels in its stream, also where it reads a "
     "tensor on the host."},
    {&Chain::compute_with_results, Length::Several, Needs::Relay, "order",
     "another kernel that reads its results right after the call",
     "Kernels in one stream must run in order, even on different engines."},
    {&Chain::call_very_often, Length::Deep, Needs::Nothing, "order",
     "a long chain of calls without a wait", "A queue that is full must make its caller wait."},
    {&Chain::use_another_stream, Length::Single, Needs::Streams, "order",
     "a second stream, while the default one is busy",
     "A kernel must put all of its work in call->stream."},
    {&Chain::read_at_once, Length::Large, Needs::LargePiece, "order",
     "a large copy to the host right after the call", kCopiesWait},
    {&Chain::overwrite_from_host, Length::Large, Needs::LargePiece, "order",
     "a large copy from the host into its arguments right after the call", kCopiesWait},
    {&Chain::copy_results_out, Length::Large, Needs::LargePiece, "order",
     "a large copy of its results within the device right after the call", kCopiesWait},
}};

Attempt deep_attempt(const Repertoire& repertoire) {
  const Piece* small = spread_of(repertoire, 4).front();
  const auto calls = static_cast<size_t>(
      std::min(kDeepSeconds / seconds_for_call(Take(repertoire, *small, 0)), kDeepestChain));
  // A call that writes to its arguments cannot be made again.
  const bool writes =
      std::ranges::any_of(small->subject->target.schema().arguments, &core::Parameter::is_written);
  const size_t takes = writes ? calls : kTakesInDeepChain;
  return {std::vector(takes, small), writes ? 1 : (calls / takes) + 1};
}

std::vector<Attempt> attempts_for(const Hazard& hazard, const Repertoire& repertoire) {
  std::vector<Attempt> attempts;
  if (hazard.length == Length::Single) {
    for (const Piece* piece : spread_of(repertoire, repertoire.is_quick ? 2 : 4)) {
      // On a busy machine, the default stream often catches up while a second one is made.
      attempts.insert(attempts.end(), hazard.needs == Needs::Streams ? 3 : 1, {{piece}});
    }
  } else if (hazard.length == Length::Large) {
    if (repertoire.large) attempts.push_back({{&*repertoire.large}});
  } else if (hazard.length == Length::Several) {
    // What a kernel keeps too long depends on its path, so that hazard gets the most pieces.
    const bool is_thorough = hazard.steps == &Chain::withdraw_at_once;
    const size_t count = repertoire.is_quick ? 6 : is_thorough ? 64 : 24;
    const auto shift = static_cast<size_t>(&hazard - kHazards.data());
    std::vector<const Piece*> pieces = spread_of(repertoire, count, shift);
    // Numbers from the host are in few samples, and are the likeliest to be read late.
    for (const Piece& piece : repertoire.pieces) {
      if (piece.has_host_tensors && pieces.size() < (is_thorough ? 96 : 32))
        pieces.push_back(&piece);
    }
    attempts.push_back({std::move(pieces)});
  } else {
    attempts.push_back(deep_attempt(repertoire));
  }
  return attempts;
}

void try_hazard(const Hazard& hazard, const Repertoire& repertoire,
                std::optional<Ballast>& ballast) {
  const Ballast& ready = ballast ? *ballast : ballast.emplace(repertoire);
  uint64_t takes = static_cast<uint64_t>(&hazard - kHazards.data()) << 16U;
  for (const Attempt& attempt : attempts_for(hazard, repertoire)) {
    const std::string difference = Chain(repertoire, ready, attempt, takes).run(hazard.steps);
    if (difference.empty()) continue;
    throw Fault(hazard.kind, "with {}, {}\n{}", hazard.when, difference, hazard.advice);
  }
}

}  // namespace

std::vector<Exercise> chains_for(const std::shared_ptr<const Repertoire>& repertoire) {
  const Target& target = repertoire->pieces.front().subject->target;
  if (!is_added(target.device)) return {};
  const DeviceBytes device({&core::kHost, target.op->runtime}, target.device);
  const bool has_relay = relay_for(device, DType::Float32) != nullptr ||
                         relay_for(device, DType::Float16) != nullptr ||
                         relay_for(device, DType::BFloat16) != nullptr;
  const auto ballast = std::make_shared<std::optional<Ballast>>();  // the first to run makes it
  std::vector<Exercise> exercises;
  for (const Hazard& hazard : kHazards) {
    if (hazard.needs == Needs::Relay && !has_relay) continue;
    if (hazard.needs == Needs::Streams && !device.has_streams()) continue;
    if (hazard.needs == Needs::LargePiece && !repertoire->large) continue;
    exercises.push_back(
        {fmt::format("(with {})", hazard.when),
         [&hazard, repertoire, ballast] { try_hazard(hazard, *repertoire, *ballast); },
         hazard.length == Length::Deep || hazard.length == Length::Large});
  }
  return exercises;
}

}  // namespace opyard::cli::conform
