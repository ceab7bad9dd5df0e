// How a device would serve the operators of a program, or of a list. It starts no hardware.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "core/device/driver.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/finding.hpp"
#include "program/model/part.hpp"
#include "program/passes/coverage.hpp"

namespace opyard::core::graph {

// The calls of one operator that are served in one way.
struct OperatorUse {
  std::string op;
  Service service = Service::Missing;
  std::string plugin;
  size_t calls = 0;
  size_t inner_calls = 0;  // those of them that composites make
  std::string lack;        // see Coverage
};

class UseCounter {
 public:
  void count(const std::string& op, const Coverage& coverage, bool is_inner);
  void count(const Part& part);
  // The most used first.
  std::vector<OperatorUse> uses() const;

 private:
  std::map<std::tuple<std::string, Service, std::string, std::string>, OperatorUse> uses_;
};

struct Workload {
  std::string name;
  std::string key;                // of the device's backend
  std::vector<OperatorUse> uses;  // the most used first
  std::string remark;             // why composites could not all be looked into, if so
  std::string load_failure;       // why the program would not load, if so
  // Of a rehearsed run, from inputs on the host to outputs on the host; and how many of them are
  // neither an input, nor an output, nor a fallback's.
  std::optional<CopyCounts> copies;
  uint64_t other_copies = 0;
  // Of a program: what its composites call on plain numbers, which stay on cpu; and the dtypes of
  // the tensors in all calls.
  std::set<std::string> calls_on_numbers;
  std::set<DType> dtypes;
  std::vector<PartSummary> parts;
  std::vector<LeftOut> left_out;
};

// What composites call is found by a run on meta, at the shapes of the export. `parts` are those
// that lowering makes of the program.
Workload survey_program(Runtime& runtime, Program program, Device device,
                        std::span<const std::shared_ptr<Part>> parts = {});
Workload survey_operators(const Runtime& runtime, std::span<const std::string> operators,
                          Device device);

void note_partition(const Program& lowered, Workload& workload);

std::vector<Finding> findings_of(const Workload& workload);

}  // namespace opyard::core::graph
