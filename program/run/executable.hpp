// A program that is ready to run on one device. It never changes, so threads share it freely.
#pragma once

#include <deque>
#include <memory>
#include <opyard/cxx/operator.hpp>
#include <set>
#include <vector>

#include "core/registry/runtime.hpp"
#include "program/model/program.hpp"
#include "program/passes/input_needs.hpp"
#include "program/passes/plan.hpp"
#include "program/run/delegation/part_runner.hpp"
#include "program/run/reload_watch.hpp"

namespace opyard::core::graph {

enum class Purpose : uint8_t {
  Run,
  Compare,  // as Run, but a packed weight is also kept as it was exported
  Audit,    // as Run, but it loads even if the device lacks kernels, and compiles no part
  List,     // it is only looked at, so it has no weights but those that make its constants
};

struct Executable {
  // Lowers the program, starts the device, reads the weights onto it and computes the constants.
  // It then needs the program's file only to run a part whose delegate fails. Throws if any node
  // cannot run.
  Executable(Runtime& runtime, Program source, Device device, Dialect dialect,
             Purpose purpose = Purpose::Run);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Throws if the runtime has been closed, or the device's plugin has.
  void require_open() const;

  // What an instance does without Hooks::part.
  std::vector<Value> run_part(const PartCall& call, const Hooks& hooks) const;

  bool plans_memory() const {
    return program.dialect == Dialect::Execution && device != Device::meta();
  }

  const std::shared_ptr<Runtime> runtime;
  Program program;
  const Device device;
  const Operator copy;  // aten::copy_
  ReloadWatch reload_watch;

  Plan plan;
  std::vector<bool> written;            // by value
  std::vector<InputNeeds> input_needs;  // by input
  std::vector<Weight> shared_weights;   // and constants; only those in use
  std::vector<Weight> initial_state;    // those that each instance has its own copy of
  std::set<const oy_storage*> shared_storages;
  size_t answer_count = 0;
  std::deque<PartRunner> parts;

 private:
  std::vector<Weight> load_weights(Purpose purpose);
};

}  // namespace opyard::core::graph
