// Where the variables of one state space lie, such as those in shared memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace opyard::ptx {

// Their addresses are far apart, so an access cannot stray from one into the next. None is aligned
// better than it asked to be.
class Layout {
 public:
  // Both return the address. A reserved variable has no bytes until it is placed.
  uint64_t reserve(size_t alignment) {
    variables_.push_back({.address = ((variables_.size() + 1) << kSpacingBits) + alignment});
    return variables_.back().address;
  }
  uint64_t add(size_t bytes, size_t alignment) {
    const uint64_t address = reserve(alignment);
    place(address, bytes);
    return address;
  }

  void place(uint64_t address, size_t bytes) {
    Variable& variable = variables_.at(index_of(address));
    const size_t misalignment = (address - storage_bytes_) % kWidestAccess;
    variable.offset = storage_bytes_ + misalignment;
    variable.bytes = bytes;
    storage_bytes_ = variable.offset + bytes;
  }

  // Where these bytes are in the storage, if they all belong to one variable.
  std::optional<size_t> find(uint64_t address, size_t bytes) const {
    if (index_of(address) >= variables_.size()) return std::nullopt;
    const Variable& variable = variables_[index_of(address)];
    if (address < variable.address || address + bytes > variable.address + variable.bytes) {
      return std::nullopt;
    }
    return variable.offset + (address - variable.address);
  }

  size_t storage_bytes() const { return storage_bytes_; }

 private:
  static constexpr unsigned kSpacingBits = 20;
  static constexpr size_t kWidestAccess = 32;

  struct Variable {
    uint64_t address = 0;
    size_t offset = 0;
    size_t bytes = 0;
  };

  static size_t index_of(uint64_t address) { return (address >> kSpacingBits) - 1; }

  std::vector<Variable> variables_;
  size_t storage_bytes_ = 0;
};

}  // namespace opyard::ptx
