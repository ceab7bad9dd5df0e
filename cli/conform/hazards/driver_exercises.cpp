#include <algorithm>
#include <array>
#include <cstring>

#include "cli/conform/fault.hpp"
#include "cli/conform/hazards/device_bytes.hpp"
#include "cli/conform/hazards/exercises.hpp"
#include "cli/conform/hazards/threads.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::conform {
namespace {

using Bytes = DeviceBytes;

// Drivers take other paths for copies that are tiny, small and large.
constexpr std::array<int64_t, 5> kOrderedSizes = {4, 200, 4000, 70'001, 2'100'001};
constexpr int64_t kGuardBytes = 4099;

// Both are on cpu. The end is looked at first, since a copy that is still running writes it last.
void require_bytes(const Tensor& actual, const Tensor& wanted, const char* kind,
                   const std::string& what, const char* advice) {
  const std::span ours(static_cast<const uint8_t*>(actual.data()), actual.numel());
  const std::span theirs(static_cast<const uint8_t*>(wanted.data()), wanted.numel());
  const bool had_its_end = ours.back() == theirs.back();
  if (std::memcmp(ours.data(), theirs.data(), ours.size()) == 0) {
    if (had_its_end) return;
    throw Fault("order",
                "{}, bytes still arrived after the wait for them. The driver's synchronize() must "
                "wait until the last job has finished.",
                what);
  }
  size_t wrong = 0;
  for (size_t i = 0; i < ours.size(); ++i) wrong += ours[i] != theirs[i] ? 1 : 0;
  throw Fault(kind, "{}, {} of {} were wrong, the first at {}. {}", what, wrong,
              core::count_of(ours.size(), "byte"),
              std::ranges::mismatch(ours, theirs).in1 - ours.begin(), advice);
}

// The blocks are written and read in pieces, so that a fault of a long copy cannot cancel itself.
class PiecewiseBlock {
 public:
  PiecewiseBlock(const Bytes& device, const Tensor& content)
      : there_(device.allocate(content.numel())) {
    copy_in_pieces(there_, content);
  }

  const Tensor& there() const { return there_; }

  Tensor read() const {
    Tensor here = Bytes::pattern(there_.numel(), 0);
    copy_in_pieces(here, there_);
    return here;
  }

 private:
  static void copy_in_pieces(const Tensor& to, const Tensor& from) {
    constexpr int64_t kPiece = int64_t{1} << 18U;
    for (int64_t at = 0; at < to.numel(); at += kPiece) {
      const int64_t count = std::min(kPiece, to.numel() - at);
      Bytes::copy(Bytes::slice(to, at, count), Bytes::slice(from, at, count));
    }
  }

  Tensor there_;
};

void try_copies(const Bytes& device, int64_t count, int64_t to_offset, int64_t from_offset) {
  const int64_t total = std::max(to_offset, from_offset) + count + kGuardBytes;
  const Tensor source = Bytes::pattern(total, 1);
  const Tensor wanted = Bytes::pattern(total, 2);
  const auto copy_part = [&](const Tensor& to, const Tensor& from) {
    Bytes::copy(Bytes::slice(to, to_offset, count), Bytes::slice(from, from_offset, count));
  };
  const auto require = [&](const Tensor& actual, const char* direction) {
    require_bytes(actual, wanted, "copy",
                  fmt::format("after a copy of {} {}, from offset {} to offset {}",
                              core::count_of(count, "byte"), direction, from_offset, to_offset),
                  "Look at the driver's copy().");
  };
  const PiecewiseBlock from(device, source);
  const PiecewiseBlock uploaded(device, wanted);
  const PiecewiseBlock within(device, wanted);
  const Tensor downloaded = Bytes::pattern(total, 2);
  copy_part(wanted, source);
  copy_part(uploaded.there(), source);
  require(uploaded.read(), "to the device");
  copy_part(downloaded, from.there());
  require(downloaded, "to the host");
  copy_part(within.there(), from.there());
  device.api().synchronize();
  require(within.read(), "within the device");
}

void try_small_copies(const Bytes& device) {
  for (const int64_t count : {1, 2, 3, 4, 7, 16, 63, 64, 65, 255, 4096, 4097, 65'536, 65'537}) {
    for (const auto& [to, from] : {std::pair(0, 0), {1, 0}, {0, 3}, {4, 8}, {70'001, 66'048}}) {
      try_copies(device, count, to, from);
    }
  }
}

void try_copies_in_one_block(const Bytes& device) {
  const Tensor wanted = Bytes::pattern(9000, 3);
  const Tensor block = device.upload(wanted);
  for (const Tensor& each : {wanted, block}) {
    Bytes::copy(Bytes::slice(each, 4501, 4001), Bytes::slice(each, 3, 4001));
  }
  device.api().synchronize();
  require_bytes(Bytes::download(block), wanted, "copy", "after a copy within one block",
                "Look at the driver's copy().");
}

// Three blocks with patterns of their own, and a backlog that is enqueued after they are there.
struct Scene {
  Scene(const Bytes& device, int64_t size, uint64_t seed) : backlog(device) {
    for (size_t i = 0; i < here.size(); ++i) {
      here.at(i) = Bytes::pattern(size, (seed * here.size()) + i);
      there.at(i) = device.upload(here.at(i));
    }
  }

  std::array<Tensor, 3> here;
  std::array<Tensor, 3> there;
  Backlog backlog;
};

// Gives the bytes that must be those of here[0].
using Steps = Tensor (*)(const Bytes& device, Scene& scene);

Tensor settled(const Bytes& device, const Tensor& block) {
  device.api().synchronize();
  return Bytes::download(block);
}

Tensor read_after_write(const Bytes& /*device*/, Scene& scene) {
  scene.backlog.enqueue();
  Bytes::copy(scene.there[1], scene.there[0]);
  return Bytes::download(scene.there[1]);
}

Tensor write_after_read(const Bytes& device, Scene& scene) {
  scene.backlog.enqueue();
  Bytes::copy(scene.there[1], scene.there[0]);
  Bytes::copy(scene.there[0], scene.here[2]);
  return settled(device, scene.there[1]);
}

Tensor write_after_write(const Bytes& device, Scene& scene) {
  scene.backlog.enqueue();
  Bytes::copy(scene.there[1], scene.there[2]);
  Bytes::copy(scene.there[1], scene.here[0]);
  return settled(device, scene.there[1]);
}

// The second copy is of a small part of what the first one writes.
Tensor short_after_long(const Bytes& device, Scene& scene) {
  const int64_t size = scene.here[0].numel();
  const Tensor large = device.upload(Bytes::pattern(size + 300'000, 0));
  Bytes::copy(Bytes::slice(large, 300'000, size), scene.there[0]);
  const Tensor spare = device.upload(Bytes::pattern(large.numel(), 1));
  scene.backlog.enqueue();
  Bytes::copy(spare, large);
  Bytes::copy(scene.there[1], Bytes::slice(spare, 300'000, size));
  return settled(device, scene.there[1]);
}

Tensor reuse_host_memory(const Bytes& device, Scene& scene) {
  const Tensor lent = Bytes::download(scene.there[0]);
  scene.backlog.enqueue();
  Bytes::copy(scene.there[1], lent);
  std::memset(lent.data(), 0, lent.numel());
  return settled(device, scene.there[1]);
}

Tensor release_blocks(const Bytes& device, Scene& scene) {
  scene.backlog.enqueue();
  Bytes::copy(scene.there[1], scene.there[0]);
  scene.there[0] = {};
  device.api().empty_cache();
  const Tensor next = device.upload(scene.here[2]);
  return settled(device, scene.there[1]);
}

Tensor read_on_side_stream(const Bytes& device, Scene& scene) {
  const Stream side = device.api().new_stream();
  const StreamGuard on_side(device.api(), side);
  return read_after_write(device, scene);
}

// Work that the device's default stream knows nothing of.
Event write_on(const Stream& side, const Bytes& device, Scene& scene) {
  const StreamGuard on_side(device.api(), side);
  for (int i = 0; i < 3; ++i) scene.backlog.enqueue();
  Bytes::copy(scene.there[1], scene.there[0]);
  return device.api().record();
}

Tensor wait_for_event(const Bytes& device, Scene& scene) {
  const Stream side = device.api().new_stream();
  device.api().wait_for(write_on(side, device, scene));
  return Bytes::download(scene.there[1]);
}

Tensor wait_for_all_streams(const Bytes& device, Scene& scene) {
  const Stream side = device.api().new_stream();
  write_on(side, device, scene);
  return settled(device, scene.there[1]);
}

// The host reuses a block that another stream has read once an event says that it may.
Tensor reuse_block(const Bytes& device, Scene& scene) {
  const Stream side = device.api().new_stream();
  write_on(side, device, scene);
  scene.there[0] = {};
  std::array<Tensor, 3> next;
  for (Tensor& block : next) block = device.upload(scene.here[2]);
  return settled(device, scene.there[1]);
}

struct Sequence {
  Steps steps;
  bool needs_streams;
  const char* what;
  const char* advice;
};

constexpr const char* kInTurn =
    "The driver's copy() must wait its turn in its stream, and synchronize() must wait for it.";

constexpr std::array<Sequence, 10> kSequences = {{
    {read_after_write, false, "a copy to the host behind enqueued work", kInTurn},
    {write_after_read, false, "a copy from the host into what enqueued work reads", kInTurn},
    {write_after_write, false, "a copy from the host into what enqueued work writes", kInTurn},
    {short_after_long, false, "a short copy within the device behind a long one", kInTurn},
    {reuse_host_memory, false, "host memory that is overwritten after its copy", kInTurn},
    {release_blocks, false, "a block that is released behind enqueued work",
     "The driver's synchronize() must wait for all work in its stream."},
    {read_on_side_stream, true, "copies in a second stream",
     "The driver's copy() and synchronize() must use the stream that they are given."},
    {wait_for_all_streams, true, "a wait for a second stream",
     "The driver's copy() and synchronize() must use the stream that they are given."},
    {wait_for_event, true, "a stream that waits for another's event",
     "stream_wait() must hold the stream back until the work before event_record() is done, even "
     "if the event is freed meanwhile."},
    {reuse_block, true, "a freed block that another stream still reads",
     "event_is_done() must not say so before the work before event_record() is done."},
}};

void try_sequence(const Bytes& device, const Sequence& sequence) {
  uint64_t seed = static_cast<uint64_t>(&sequence - kSequences.data()) << 8U;
  for (const int64_t size : kOrderedSizes) {
    // On a busy machine, a second stream's thread often finishes before this one goes on.
    const int attempts = sequence.needs_streams && size < kOrderedSizes.back() ? 8 : 2;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      Scene scene(device, size, ++seed);
      require_bytes(sequence.steps(device, scene), scene.here[0], "order",
                    fmt::format("with {}", sequence.what), sequence.advice);
    }
  }
}

void try_long_queue(const Bytes& device) {
  constexpr int64_t kCopies = 5000;
  const Tensor wanted = Bytes::pattern(kCopies * 8, 4);
  const Tensor from = device.upload(wanted);
  const Tensor to = device.upload(Bytes::pattern(wanted.numel(), 5));
  Backlog backlog(device);
  for (int i = 0; i < 8; ++i) backlog.enqueue();
  for (int64_t i = 0; i < kCopies; ++i) {
    Bytes::copy(Bytes::slice(to, i * 8, 8), Bytes::slice(from, i * 8, 8));
  }
  require_bytes(settled(device, to), wanted, "order", "after 5,000 copies without a wait",
                "A queue that is full must make its caller wait.");
}

// A wait that ends early shows only if this thread runs before the copy is done, so it takes many.
void try_waits(const Bytes& device) {
  const Tensor wanted = Bytes::pattern(int64_t{4} << 20U, 6);
  const Tensor there = device.upload(wanted);
  const Tensor here = Bytes::pattern(wanted.numel(), 7);
  for (int attempt = 0; attempt < 100; ++attempt) {
    ++here.mutable_values<uint8_t>().back();
    Bytes::copy(here, there);
    require_bytes(here, wanted, "order", "after a long copy to the host",
                  "The driver's synchronize() must wait until the last job has finished.");
  }
}

void try_many_blocks(const Bytes& device) {
  constexpr int64_t kBlocks = 1500;
  const auto content = [](int64_t i) { return Bytes::pattern(1 + (i * i % 5003), i); };
  std::vector<Tensor> blocks(kBlocks);
  // The second time, the driver fills the holes that are left among the others.
  for (const int64_t step : {1, 3}) {
    for (int64_t i = 0; i < kBlocks; i += step) blocks[i] = {};
    device.api().empty_cache();
    for (int64_t i = kBlocks - step; i >= 0; i -= step) blocks[i] = device.upload(content(i));
  }
  for (int64_t i = 0; i < kBlocks; ++i) {
    require_bytes(Bytes::download(blocks[i]), content(i), "copy", "with 1,500 blocks in use",
                  "The blocks from the driver's allocate() must not overlap.");
  }
}

void try_threads(const Bytes& device, bool has_own_streams) {
  race([&](size_t thread) {
    const Stream stream = has_own_streams ? device.api().new_stream() : Stream(nullptr, nullptr);
    std::optional<StreamGuard> on_stream;
    if (stream) on_stream.emplace(device.api(), stream);
    for (size_t i = 0; i < 400; ++i) {
      const Tensor wanted = Bytes::pattern(kOrderedSizes.at(i % 4), (i * kRacingThreads) + thread);
      Tensor actual;
      run_with_interruptions(0, [&] {
        if (i % 2 == 0) device.api().empty_cache();  // so that the driver has to allocate
        const Tensor first = device.upload(wanted);
        const Tensor second = device.allocate(wanted.numel());
        Bytes::copy(second, first);
        actual = Bytes::download(second);
      });
      require_bytes(actual, wanted, "race", "with copies from several threads at once",
                    "A driver's functions may run on several threads at once, so they must guard "
                    "any staging buffer or table that they share.");
    }
  });
}

}  // namespace

std::map<std::string, std::vector<Exercise>> exercises_for_driver(const RuntimeRef& runtime,
                                                                  Device device) {
  const Bytes bytes(runtime, device);
  std::map<std::string, std::vector<Exercise>> rows;
  std::vector<Exercise>& copies = rows["driver::copies"];
  copies = {
      {"(short copies at many offsets)", [=] { try_small_copies(bytes); }},
      {"(a copy within one block)", [=] { try_copies_in_one_block(bytes); }},
      {"(copies of 1 MiB)", [=] { try_copies(bytes, 1 << 20, 0, 0); }},
      {"(copies of 16 MiB)", [=] { try_copies(bytes, 16 << 20, 0, 0); }, true},
      {"(copies at offsets past 16 MiB)", [=] { try_copies(bytes, 5001, 17'000'003, 16'900'001); },
       true},
      {"(copies of 68 MB at odd offsets)", [=] { try_copies(bytes, 68'000'021, 5, 3); }, true}};
  rows["driver::memory"] = {{"(many blocks)", [=] { try_many_blocks(bytes); }}};
  for (const Sequence& sequence : kSequences) {
    if (sequence.needs_streams && !bytes.has_streams()) continue;
    rows[sequence.needs_streams ? "driver::streams" : "driver::order"].push_back(
        {fmt::format("({})", sequence.what), [=, &sequence] { try_sequence(bytes, sequence); }});
  }
  rows["driver::order"].push_back({"(a long queue)", [=] { try_long_queue(bytes); }});
  rows["driver::order"].push_back({"(many waits)", [=] { try_waits(bytes); }});
  rows["driver::threads"] = {{"(several threads)", [=] { try_threads(bytes, false); }}};
  if (bytes.has_streams()) {
    rows["driver::threads"].push_back(
        {"(several threads, each on its own stream)", [=] { try_threads(bytes, true); }});
  }
  return rows;
}

}  // namespace opyard::cli::conform
