// A guard names what it reads by a path from the model's arguments, such as `L['x'].size()[0]`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "program/model/program.hpp"

namespace opyard::loader {

class GuardSources {
 public:
  // The program's inputs must have their paths.
  explicit GuardSources(const core::graph::Program& program);

  // For the file's guards in their order: renames the symbols to those of the inputs. Gives false
  // for a guard that says nothing of a run's inputs. Throws for a path that leads to none.
  bool resolve(core::graph::Expression& guard);

 private:
  using Input = core::graph::Input;

  const Input* input_at(std::string_view source) const;
  const Input* input_named_after(std::string_view source, std::string_view argument) const;
  std::optional<core::graph::Term> term_for(std::string_view symbol) const;
  std::optional<core::graph::Term> stride_for(std::string_view size_of_base) const;

  const core::graph::Program& program_;
  std::map<std::pair<std::string, std::string>, const Input*> inputs_;  // by argument and keys
  std::map<std::string, core::graph::Term> sizes_of_bases_;
};

// Whether a resolved guard reads a stride or an offset.
bool reads_layout(const core::graph::Expression& guard);

}  // namespace opyard::loader
