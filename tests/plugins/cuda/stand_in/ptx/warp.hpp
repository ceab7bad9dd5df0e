// The registers of 32 threads, and where in the program each of them is.
#pragma once

#include <memory>
#include <type_traits>

#include "tests/plugins/cuda/stand_in/ptx/pending_copies.hpp"

namespace opyard::ptx {

// What holds a T in a register.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// How the threads at a bar.red voted.
struct Tally {
  uint32_t threads = 0;
  uint32_t in_favour = 0;
};

class Warp {
 public:
  Warp(const Program& program, const Launch& launch, Spaces& spaces, Counts& counts,
       int first_thread)
      : program_(program),
        launch_(launch),
        spaces_(spaces),
        counts_(counts),
        first_thread_(first_thread) {}

  void start(Index3 block);
  void run();  // until every lane has exited or waits at a barrier

  bool is_live() const { return live_ != 0; }
  const Instruction& current() const { return *current_; }

  const Instruction& barrier() const { return program_.code[paths_.front().place]; }
  void arrive_at(const Instruction& barrier, Tally& tally);
  void leave_barrier(const Tally& tally);

  // The rest is for the instructions.

  template <class W>
  Row<W>& destination(Operand operand) {
    return std::get<std::vector<Row<W>>>(registers_)[operand.index];
  }

  template <class W>
  const Row<W>& source(Operand operand) const {
    if (operand.kind != Operand::Constant) {
      return std::get<std::vector<Row<W>>>(registers_)[operand.index];
    }
    if constexpr (sizeof(W) == 8) {
      return program_.wide_constants[operand.index];
    } else {
      return program_.narrow_constants[operand.index];
    }
  }

  // Loads, stores and conversions take registers of any width.
  Row<uint64_t> read(Operand operand) const;
  void write(Operand operand, Lanes lanes, const Row<uint64_t>& values);

  Lanes where(Operand predicate) const;

  int thread(int lane) const { return first_thread_ + lane; }
  Spaces& spaces() { return spaces_; }
  PendingCopies& copies() { return copies_; }
  const Tally& tally() const { return tally_; }

 private:
  using Registers = std::tuple<std::vector<Row<uint32_t>>, std::vector<Row<uint64_t>>>;

  // Lanes that are at the same place in the code. Those furthest behind run first, and so catch up
  // with the others after a branch.
  struct Path {
    uint32_t place;
    Lanes lanes;
  };

  static std::vector<Registers>& spare_registers();
  uint32_t special_value(const SpecialRegister& special, Index3 block, int lane) const;
  Lanes awaited(const Instruction& instruction, Lanes lanes) const;
  bool must_wait(Path path) const;
  void advance(Path path, uint32_t next_path);
  void branch(const Instruction& instruction, Lanes lanes);
  void add(Path path);
  void finish();

  const Program& program_;
  const Launch& launch_;
  Spaces& spaces_;
  Counts& counts_;
  int first_thread_;

  Registers registers_;
  Lanes live_ = 0;
  int64_t steps_ = 0;
  std::vector<Path> paths_;  // in the order of their places
  const Instruction* current_ = nullptr;
  PendingCopies copies_;
  Tally tally_;
};

}  // namespace opyard::ptx
