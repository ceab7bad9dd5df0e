// Memory for what is read from an archive.
#pragma once

#include <cstddef>
#include <memory>
#include <opyard/cxx/tensor.hpp>
#include <span>
#include <string_view>

namespace opyard::loader {

// Read-only, and valid for as long as `owner`.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// A read-only uint8 tensor on cpu, which keeps them.
Tensor tensor_over(SharedBytes shared);

// Uninitialised, and aligned for any vector instruction. A large one goes back to the system as
// soon as it is freed, which malloc does not promise.
class Buffer {
 public:
  explicit Buffer(size_t size);

  std::span<char> bytes() const { return {memory_.get(), size_}; }
  SharedBytes share() && { return {{memory_.get(), size_}, std::move(memory_)}; }

 private:
  std::shared_ptr<char> memory_;
  size_t size_;
};

}  // namespace opyard::loader
