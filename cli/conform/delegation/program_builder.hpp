// Makes a program as an export would, by recording calls on fake tensors.
#pragma once

#include <map>
#include <opyard/abstract.hpp>
#include <span>
#include <string>
#include <vector>

#include "core/registry/runtime.hpp"
#include "program/model/program.hpp"

namespace opyard::cli::conform {

class ProgramBuilder {
 public:
  ProgramBuilder(core::Runtime& runtime, Device device, std::string name);

  // A size that varies. It must be one of an input's before a call has it as an argument.
  SymInt symbol(const std::string& name, int64_t example, int64_t max);
  // These give the fake tensors that stand for them. A weight's data is on cpu.
  Tensor input(const std::vector<SymInt>& sizes, DType dtype);
  Tensor weight(const Tensor& data);

  // In float32. No call takes a symbol for a Scalar, but a node does.
  Tensor arange(SymInt end);

  // Trailing defaults may be left out. Throws what the operator does, and then records nothing.
  std::vector<core::Value> call(const std::string& op, std::span<const oy_value> arguments);

  template <class... Arguments>
  Tensor operator()(const std::string& op, const Arguments&... arguments) {
    detail::Scratch scratch;
    const std::vector<oy_value> lent = {detail::lend(arguments, scratch)...};
    const std::vector<core::Value> results = call("aten::" + op, lent);
    const oy_value& first = results.at(0).get();
    return value_as<Tensor>(first.tag == OY_TAG_LIST ? first.as_list[first.count - 1] : first);
  }

  core::graph::Program finish(std::span<const Tensor> outputs) const;

 private:
  core::graph::Operand define(const Tensor& tensor, std::string name);
  core::graph::Operand operand_for(const oy_value& argument) const;
  int64_t example_of(SymInt size) const;

  core::Runtime& runtime_;
  const Device device_;
  const FakeMode mode_;
  core::graph::Program program_;
  std::map<std::string, int64_t> examples_;         // by symbol
  std::map<int64_t, core::graph::ValueId> values_;  // by a handle's address, or a symbol's bits
  std::vector<Tensor> held_;
};

}  // namespace opyard::cli::conform
