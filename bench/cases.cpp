#include "bench/cases.hpp"

#include <array>

namespace bench {
namespace {

struct Family {
  const char* name;
  Op op;
  std::vector<int64_t> sizes;
};

void register_cases() {
  for (const auto& [name, form] : kForms) {
    auto* added = benchmark::RegisterBenchmark(name, call_empty, form)->UseRealTime();
    if (form == Form::Plain) added->Threads(1)->Threads(2);
  }
  benchmark::RegisterBenchmark("add4", add_four_floats)->UseRealTime();
  // Once in a process, as at start-up: a second round would find the memory already paged in.
  benchmark::RegisterBenchmark("register", register_operators)
      ->Arg(3'000)
      ->Arg(30'000)
      ->Iterations(1)
      ->UseRealTime();

  const std::array<Family, 4> families = {{{"add", Op::Add, {1024, 4096}},
                                           {"gelu", Op::Gelu, {1024, 4096}},
                                           {"softmax", Op::Softmax, {1024, 4096}},
                                           {"mm", Op::Mm, {512, 2048}}}};
  for (const Family& family : families) {
    for (const int64_t size : family.sizes) {
      for (const int threads : {1, 2}) {
        const std::string name = std::string(family.name) + '/' + std::to_string(size) + '/' +
                                 std::to_string(threads) + 't';
        benchmark::RegisterBenchmark(name.c_str(), run_kernel, KernelCase{family.op, size, threads})
            ->UseRealTime();
      }
    }
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  bench::register_cases();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
