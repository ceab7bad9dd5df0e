// What is known of the floating-point memory that one traced kernel has had in its hands.
#pragma once

#include <opyard/plugin.h>

#include <cstdint>
#include <list>
#include <optional>
#include <opyard/cxx/tensor.hpp>
#include <unordered_map>

#include "core/autograd/fingerprint.hpp"

namespace opyard::core {

// What values may have been computed from, outside the operators.
enum class Doubt : uint8_t {
  None,
  Detached,  // the elements of a tensor that does not require grad
  Live,      // those of one that does
};

class Provenance {
 public:
  enum class Changes : uint8_t { None, ToPlainTensor, ToHistory };

  explicit Provenance(Hashing hashing) : hashing_(hashing) {}

  void add_argument(const oy_tensor* tensor);
  void add_handmade(const oy_tensor* tensor);

  // What an operator has done, whose arguments had this doubt.
  void note_result(const oy_tensor* tensor, Doubt doubt);
  void note_written(const oy_tensor* tensor, Doubt doubt, bool is_overwritten);
  // The kernel has said that it means these values as constants.
  void note_detached(const oy_tensor* tensor);

  bool has(const oy_storage* storage) const { return blocks_.contains(storage); }
  bool has_device_memory() const;

  // Nothing for memory that comes from elsewhere.
  std::optional<Doubt> doubt_of(const oy_tensor* tensor) const;

  // Writes that no operator made, to this tensor's storage or to any.
  Changes changes_by_hand(const oy_tensor* tensor) const;
  Changes changes_by_hand() const;

 private:
  // It keeps the storage's address from being used again, and does not count as a view.
  struct Part {
    explicit Part(const oy_tensor* tensor);
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;
    ~Part();

    Tensor view;
    std::optional<uint64_t> content;  // none while the kernel is expected to fill it
  };

  struct Block {
    void remember_content(Hashing hashing);
    Changes changes(Hashing hashing) const;

    std::list<Part> parts;
    Doubt doubt = Doubt::None;
    bool has_history = false;
    bool has_unrecorded_views = false;  // from the caller or an operator, and not the kernel
    bool is_detached = false;
  };

  Block* block_for(const oy_tensor* tensor);

  const Hashing hashing_;
  std::unordered_map<const oy_storage*, Block> blocks_;
};

}  // namespace opyard::core
