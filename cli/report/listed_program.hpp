// A lowered program, with who serves each node, as the data that its listings and its page show.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "program/model/program.hpp"
#include "program/passes/catalog.hpp"

namespace opyard::cli {

struct ListedResult {
  std::string name;
  std::string dtype;  // empty unless the export recorded an example
  std::vector<int64_t> shape;
  std::optional<uint64_t> offset;  // in the arena
  uint64_t bytes = 0;
};

struct ListedNode {
  struct Branch {
    std::vector<ListedNode> nodes;
    std::vector<std::string> outputs;
  };

  std::string name;
  std::string op;
  std::vector<std::string> arguments;
  std::string served;  // empty unless it is a call
  std::string plugin;
  std::vector<ListedResult> results;
  std::vector<Branch> branches;
  std::string fusion;
  std::vector<std::string> replaces;
  std::vector<ListedNode> members;   // of a part
  std::vector<std::string> updates;  // the state that a part writes
  // By their numbers in the whole program.
  std::vector<core::graph::ValueId> uses;
  std::vector<core::graph::ValueId> definitions;
};

struct Listing {
  std::vector<std::string> inputs;
  std::vector<ListedNode> constants;
  ListedNode::Branch body;
  std::optional<uint64_t> arena_bytes;
};

Listing list_program(core::graph::Catalog& catalog, const core::graph::Program& program);

// "y = aten::relu(x)", and what follows it as a comment.
std::string call_text(const ListedNode& node);
std::string comment_on(const ListedNode& node);

}  // namespace opyard::cli
