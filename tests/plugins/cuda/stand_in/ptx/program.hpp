// A kernel, decoded once so that it can run many times.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/plugins/cuda/stand_in/ptx/lanes.hpp"
#include "tests/plugins/cuda/stand_in/ptx/layout.hpp"

namespace opyard::ptx {

class Warp;

// Registers of up to 32 bits are narrow; the bits above their own width mean nothing. A predicate
// is the lowest bit of one. A constant can be read at either width.
struct Operand {
  enum Kind : uint8_t { Narrow, Wide, Constant };

  uint32_t index = 0;
  Kind kind = Narrow;
  bool is_negated = false;  // as in `!%p1`
  bool is_predicate = false;
};

inline constexpr Operand kSink = {0};  // `_`, for a result that is not wanted
inline constexpr Operand kCarry = {1};

// A generic address is a space's window plus an address in that space. Constant holds a module's
// tables, whose addresses are always generic, as are those of global memory.
enum class Space : uint8_t { Generic, Shared, Local, Param, Constant, Global };
inline constexpr unsigned kWindowBits = 40;
constexpr uint64_t window_of(Space space) {
  const bool has_window = space == Space::Shared || space == Space::Local || space == Space::Param;
  return has_window ? uint64_t{static_cast<uint8_t>(space)} << kWindowBits : 0;
}
inline constexpr uint64_t kTableWindow = uint64_t{4} << kWindowBits;

enum class Flow : uint8_t {
  Next,
  Collective,  // waits for the lanes that `subject` names
  WholeWarp,   // waits for all 32
  Barrier,     // waits for the block; bar.red counts the predicate `subject`
  Branch,      // with several targets, `subject` chooses
  Exit,
};

using Action = std::function<void(Warp&, Lanes)>;

struct Instruction {
  Action action;
  Flow flow = Flow::Next;
  bool is_product = false;  // on the tensor cores
  std::optional<Operand> guard;
  std::optional<Operand> subject;
  std::vector<uint32_t> targets;
  const char* source = nullptr;  // in Program::text
};

// A register such as %tid.x, which is set as a warp starts.
struct SpecialRegister {
  enum Kind : uint8_t { Thread, BlockSize, Block, GridSize, Lane, Warp, LaneMask, DynamicShared };

  Kind kind;
  int part = 0;  // the axis; for a mask, 1 for lower lanes, 2 for the lane itself, 4 for higher
  Operand operand;
};

struct Parameter {
  size_t offset;  // in the storage of Program::parameter_layout
  size_t bytes;
};

struct Program {
  std::string name;
  std::shared_ptr<const std::string> text;  // of the whole module
  std::vector<Instruction> code;

  uint32_t narrow_registers = 2;  // the sink and the carry
  uint32_t wide_registers = 0;
  std::vector<Row<uint32_t>> narrow_constants;
  std::vector<Row<uint64_t>> wide_constants;
  std::vector<SpecialRegister> special_registers;

  std::vector<Parameter> parameters;
  Layout parameter_layout, shared_layout, local_layout, table_layout;
  std::vector<std::byte> tables;
  std::optional<uint64_t> dynamic_shared;  // the address of `extern __shared__`
  size_t static_shared_bytes = 0;
  uint64_t most_threads = kMostThreads;

  // Such as `line 12 of the PTX: ret;`.
  std::string describe(const char* source) const;
};

}  // namespace opyard::ptx
