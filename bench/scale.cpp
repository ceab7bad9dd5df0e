// Loads a deployment or a program once, as a process does at its start, and then uses it. It prints
// the processor time of each stage in nanoseconds, and how far its memory grew in kilobytes.
// Under Callgrind, each stage also gets a file of its own.
//
//   bench_scale MANIFEST NEXT_MANIFEST
//   bench_scale PROGRAM.pt2
#include <valgrind/callgrind.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <iostream>
#include <opyard/program.hpp>
#include <stdexcept>
#include <string>

namespace {

using opyard::Runtime;

int64_t processor_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

int64_t status_kilobytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stol(line.substr(field.size()));
  }
  throw std::runtime_error("/proc/self/status has no " + field);
}

class Meter {
 public:
  Meter() { CALLGRIND_ZERO_STATS; }

  void end_stage(const char* name) {
    const int64_t spent = processor_nanoseconds() - start_;
    CALLGRIND_DUMP_STATS_AT(name);
    std::cout << name << ' ' << spent << '\n';
    start_ = processor_nanoseconds();
  }
  void print_growth() const {
    std::cout << "memory " << status_kilobytes("VmHWM:") - resident_ << '\n';
  }

 private:
  int64_t resident_ = status_kilobytes("VmRSS:");
  int64_t start_ = processor_nanoseconds();
};

void measure_deployment(const std::string& manifest, const std::string& next_manifest) {
  Runtime::from_text("").audit();  // so that what any runtime costs is not in the figures
  Meter meter;
  const Runtime runtime = Runtime::from_file(manifest);
  meter.end_stage("load");
  runtime.audit();
  meter.end_stage("audit");
  runtime.reload_file(next_manifest);
  meter.end_stage("reload");
  meter.print_growth();
}

void measure_program(const std::string& path) {
  const Runtime runtime =
      Runtime::from_text("[plugins.aten]\n[plugins.meta]\n[plugins.cpu]\noptions.threads = 1");
  Meter meter;
  const opyard::Program program(runtime, path);
  opyard::Instance instance(program);
  meter.end_stage("load");
  const oy_program_value& input = *program.inputs()[0];
  const opyard::Tensor x = runtime.empty(
      opyard::Sizes(input.sizes, static_cast<size_t>(input.ndim)), opyard::DType::Float32);
  std::ranges::fill(x.mutable_values<float>(), 1.0F);
  instance(x);  // which plans the memory
  instance(x);
  meter.end_stage("run");
  meter.print_growth();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 2) {
    measure_program(argv[1]);
  } else if (argc == 3) {
    measure_deployment(argv[1], argv[2]);
  } else {
    throw std::invalid_argument("give two manifests, or one program.");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
