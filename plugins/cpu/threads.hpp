// Spreading work over OpenMP's threads, which oneDNN uses too.
#pragma once

#include <cstdint>
#include <optional>

namespace opyard::cpu {

// Below this many simple operations, waking a thread costs more than it saves.
inline constexpr int64_t kGrain = 32768;

constexpr int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

// No thread starts until there is work for it.
class Threads {
 public:
  // By default: $OMP_NUM_THREADS, else what the CPU affinity and the container's quota allow.
  explicit Threads(std::optional<int64_t> option);

  int count() const noexcept { return count_; }

  // How many threads a job of that many pieces gets now, which the caller then goes on to use.
  int claim(int64_t pieces) const;

  // Calls `work(begin, end)` on parts of [0, count) that have at least `grain` items each, and
  // passes on an exception from any of them.
  template <class Work>
  void split(int64_t count, int64_t grain, const Work& work) const {
    if (count < 2 * grain) return work(0, count);
    run(count, claim(count / grain), &work, [](const void* erased, int64_t begin, int64_t end) {
      (*static_cast<const Work*>(erased))(begin, end);
    });
  }

 private:
  static void run(int64_t count, int threads, const void* work,
                  void (*call)(const void*, int64_t, int64_t));

  int count_;
  int processors_ = 0;  // stays 0 if the option has fixed the count
};

}  // namespace opyard::cpu
