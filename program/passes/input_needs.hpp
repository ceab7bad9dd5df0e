// What a program asks of the memory of its inputs, beyond their values.
#pragma once

#include <cstdint>
#include <vector>

#include "program/model/program.hpp"

namespace opyard::core::graph {

class Aliases;

struct InputNeeds {
  // How far operators such as as_strided, which address a storage, go.
  enum class Reach : uint8_t {
    None,
    Elements,  // they stay on the input's elements
    Gaps,      // they also go between those
    Storage,   // they also go before the first or past the last
  };

  Reach reach = Reach::None;
  bool pins_offset = false;  // a node counts from the start of the storage
  bool is_written = false;
  bool is_written_in_place = false;  // by a node, and not after the last
  bool is_returned = false;          // an output may be a view of it
};

// By input.
std::vector<InputNeeds> find_input_needs(const Program& program, const Aliases& aliases);

}  // namespace opyard::core::graph
