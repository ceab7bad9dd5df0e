// The cases that both programs run under the same names, so that run.py can pair them.
#pragma once

#include <benchmark/benchmark.h>

#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "bench/call_forms.hpp"

namespace bench {

inline constexpr const char* kEmptySchema = "(Tensor a, Tensor b) -> ()";

enum class Op { Add, Gelu, Softmax, Mm };

// A float32 operator on square matrices of this many rows.
struct KernelCase {
  Op op;
  int64_t size;
  int threads;
};

// The same numbers for both sides: a kernel's speed can depend on its input.
inline void fill_normal(std::span<float> values) {
  constexpr size_t kPeriod = 65'537;  // drawing millions would take longer than the benchmark
  std::mt19937 random(values.size());
  std::normal_distribution<float> normal;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = i < kPeriod ? normal(random) : values[i - kPeriod];
  }
}

inline std::vector<std::string> operator_names(int64_t count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (int64_t i = 0; i < count; ++i) names.push_back("op" + std::to_string(i));
  return names;
}

// The first run is not timed. The result is freed inside the timing.
template <class Body>
void repeat(benchmark::State& state, const Body& body) {
  body();
  for ([[maybe_unused]] const auto iteration : state) benchmark::DoNotOptimize(body());
}

template <class Body>
void time_once(benchmark::State& state, const Body& body) {
  for ([[maybe_unused]] const auto iteration : state) body();
}

// Each program defines these.
void call_empty(benchmark::State& state, Form form);
void add_four_floats(benchmark::State& state);
void register_operators(benchmark::State& state);  // as many as state.range(0)
void run_kernel(benchmark::State& state, KernelCase kernel);

}  // namespace bench
