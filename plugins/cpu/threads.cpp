#include "cpu/threads.hpp"

#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "common/fail.hpp"
#include "cpu/cpu_quota.hpp"
#include "cpu/team.hpp"

namespace opyard::cpu {
namespace {

constexpr int64_t kMostThreads = 1024;

int64_t default_thread_count() {
  // Of a list such as "4,2", the first number is for the outermost level.
  const char* text = std::getenv("OMP_NUM_THREADS");
  const int64_t asked = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  if (asked > 0) return asked;
  const int processors = omp_get_num_procs();
  return std::min(processors, cpu_quota().value_or(processors));
}

}  // namespace

Threads::Threads(std::optional<int64_t> option) {
  if (option && (*option < 1 || *option > kMostThreads)) {
    common::fail(OY_INVALID_ARGUMENT,
                 R"(the option "threads" is {}, but must be from 1 to {}, or be left out)", *option,
                 kMostThreads);
  }
  count_ = static_cast<int>(option ? *option : std::min(default_thread_count(), kMostThreads));
  if (!option) processors_ = omp_get_num_procs();
}

int Threads::claim(int64_t pieces) const {
  if (count_ == 1 || pieces < 2 || is_in_team()) return 1;
  // The program may have asked for fewer since, as torch.set_num_threads() does.
  const int asked = omp_get_max_threads();
  return static_cast<int>(
      std::min<int64_t>({count_, pieces, asked < processors_ ? asked : count_}));
}

void Threads::run(int64_t count, int threads, const void* work,
                  void (*call)(const void*, int64_t, int64_t)) {
  if (threads == 1) return call(work, 0, count);
  const auto start = [&](int64_t index) {
    return count / threads * index + std::min(index, count % threads);
  };
  const auto part = [&](int index) { call(work, start(index), start(index + 1)); };
  run_in_team(threads, std::cref(part));
}

}  // namespace opyard::cpu
