// A program that is ready to run on one device. It never changes, so threads share it freely.
#pragma once

#include <memory>
#include <opyard/cxx/operator.hpp>
#include <set>
#include <vector>

#include "core/dispatch/runtime.hpp"
#include "core/graph/plan.hpp"
#include "core/graph/program.hpp"

namespace opyard::core::graph {

struct Executable {
  // Lowers the program, starts the device, moves the weights there and computes the constants.
  // Throws if any node cannot run.
  Executable(Runtime& runtime, Program source, Device device, Dialect dialect);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Throws if the runtime has been closed.
  void require_open() const;

  // A device's own allocator already reuses its blocks, which may be handles that cannot be split.
  bool plans_memory() const {
    return program.dialect == Dialect::Execution && device == Device::cpu();
  }

  const std::shared_ptr<Runtime> runtime;
  Program program;
  const Device device;
  const Operator copy;  // aten::copy_

  Plan plan;
  std::vector<bool> written;           // by value
  std::vector<Weight> shared_weights;  // and constants; on the device, and only those in use
  std::vector<Weight> initial_state;   // those that each instance has its own copy of
  std::set<const oy_storage*> shared_storages;
  size_t answer_count = 0;

 private:
  void place_shared_weights();
};

}  // namespace opyard::core::graph
