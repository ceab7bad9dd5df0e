// Repeats each node on the bundled cpu plugin, with copies of the very arguments that the backend
// got. So the node that it names is itself at fault, and not one that inherited an error.
#pragma once

#include <optional>
#include <opyard/cxx/tensor.hpp>
#include <string>

#include "cli/run/differences.hpp"
#include "core/registry/runtime.hpp"
#include "program/run/interpreter.hpp"

namespace opyard::cli {

class Comparer {
 public:
  explicit Comparer(core::Runtime& tested);

  // These two are graph::Hooks. After the first divergence they only make the calls.
  void call(const core::graph::Step& step, std::span<const oy_value> arguments,
            std::span<oy_value> results);
  void compare_fused(const core::graph::Node& node, std::span<const core::Value> fused,
                     std::span<const core::Value> replaced);

  // Comes before a part runs, and leaves its arguments as they are.
  void compare_part(const core::graph::PartCall& call);

  const std::optional<Divergence>& divergence() const { return divergence_; }
  size_t compared() const { return compared_; }

 private:
  const oy_operator* reference_for(const core::graph::Step& step,
                                   std::span<const oy_value> arguments) const;

  core::Runtime& tested_;
  core::Runtime::Handle reference_;
  const Differences differences_{tested_, *reference_};
  std::optional<Divergence> divergence_;
  size_t compared_ = 0;
};

}  // namespace opyard::cli
