#pragma once

#include <cstddef>
#include <opyard/cxx/tensor.hpp>

namespace opyard::core::graph {

// The content of a weight's storage, which is still in its file.
class StoredBytes {
 public:
  StoredBytes() = default;
  StoredBytes(const StoredBytes&) = delete;
  StoredBytes& operator=(const StoredBytes&) = delete;
  virtual ~StoredBytes() = default;

  // As a read-only uint8 tensor on cpu. Safe on any thread.
  virtual Tensor read() const = 0;
  // How much of the machine's memory that tensor needs, which is none if it is mapped.
  virtual size_t memory_needed() const = 0;
};

}  // namespace opyard::core::graph
