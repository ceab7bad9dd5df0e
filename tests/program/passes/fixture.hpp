// Small programs, written as patterns are, on which a test runs one pass.
#pragma once

#include <gmock/gmock.h>

#include <map>
#include <opyard/plugin.hpp>
#include <string>
#include <vector>

#include "core/registry/library.hpp"
#include "program/passes/passes.hpp"
#include "tests/support/errors.hpp"

namespace opyard::test {

class Pass : public testing::Test {
 protected:
  struct Given {
    std::vector<int64_t> sizes = {4, 4};
    DType dtype = DType::Float32;
  };
  using Lines = std::vector<std::string>;

  Pass();

  // The free names are weights if they begin with "w", and else inputs. Each value is recorded as
  // it comes out on meta, as in an export.
  void trace(const std::string& text, const std::map<std::string, Given>& given = {});

  core::graph::ValueId id_of(const std::string& name) const;
  core::graph::ValueInfo& value(const std::string& name) {
    return program.graph.values[id_of(name)];
  }

  // "y = add.Tensor(x, w)" for each node, with only the arguments that are values, then the
  // outputs.
  Lines listing(const core::graph::Block& block) const;
  Lines listing() const { return listing(program.graph.body); }

  core::Runtime::Handle runtime;
  Library library{&runtime->program_library()};
  core::graph::Catalog catalog{*runtime, Device::cpu()};
  core::graph::Program program;

 private:
  void record_results(core::graph::Node call);
};

}  // namespace opyard::test
