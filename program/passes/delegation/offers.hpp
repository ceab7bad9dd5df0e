// Decides for each node of a block whether a delegate may have it, and asks whether it will.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/registry/delegate.hpp"
#include "program/passes/constants.hpp"
#include "program/passes/delegation/formulas.hpp"
#include "program/passes/delegation/written_memory.hpp"
#include "program/passes/layouts.hpp"

namespace opyard::core::graph {

// What is known of a program while one delegate takes its share.
struct Delegation {
  Catalog& catalog;
  Program& program;
  const Constants& constants;
  const LayoutMarks& layouts;
  const std::shared_ptr<const Delegate> delegate;
  const Aliases aliases{catalog, program};
  const WrittenMemory memory{catalog, program, aliases};
  Formulas formulas{symbols_of(program)};
};

struct Decision {
  enum class Role : uint8_t {
    Host,
    Taken,
    // A view or a size. It costs nothing, so each part that needs it has its own copy of the node,
    // and so has the host. It therefore splits no part, and a view that others see is a real one.
    Floating,
  };

  Role role = Role::Host;
  bool is_opened = false;    // the delegate takes its insides
  std::optional<Node> pure;  // for a write to state: the call that gives the new content
  std::string reason;        // why the host runs it, if it does
  bool is_refused = false;   // as in LeftOut
};

// By node.
std::vector<Decision> offer_nodes(Delegation& delegation, const Block& block);

// Whether the call draws from a generator, which attention without dropout does not.
bool draws_random_numbers(Catalog& catalog, const Node& call);

}  // namespace opyard::core::graph
