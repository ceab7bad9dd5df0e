// What a library's static constructors register. They run once in a process, so it is recorded, and
// replayed for each runtime.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <opyard/cxx/library.hpp>
#include <string>
#include <vector>

#include "torch_stable/calls/stack.hpp"

namespace opyard::torch_stable {

using BoxedFunction = void (*)(Slot* stack, uint64_t argument_count, uint64_t result_count);

// A tag's number is its place here.
inline constexpr std::array kTags = {"core",
                                     "cudagraph_unsafe",
                                     "data_dependent_output",
                                     "dynamic_output_shape",
                                     "flexible_layout",
                                     "generated",
                                     "inplace_view",
                                     "maybe_aliasing_or_mutating",
                                     "needs_contiguous_strides",
                                     "needs_exact_strides",
                                     "needs_fixed_stride_order",
                                     "nondeterministic_bitwise",
                                     "nondeterministic_seeded",
                                     "out_variant",
                                     "pointwise",
                                     "pt2_compliant_tag",
                                     "reduction",
                                     "view_copy"};

// One STABLE_TORCH_LIBRARY, or one of its _FRAGMENT and _IMPL forms.
struct Block {
  struct Definition {
    std::string schema;
    Tags tags;
  };
  struct Impl {
    std::string name;
    BoxedFunction function;
  };

  LibraryKind kind = LibraryKind::Fragment;
  std::string ns;
  std::string key;
  std::string file;
  uint32_t line = 0;
  std::vector<Definition> definitions;
  std::vector<Impl> impls;
  std::atomic<bool> is_closed = false;  // the library has taken it back
};

using Blocks = std::vector<std::shared_ptr<Block>>;

// While it lives, the blocks that this thread opens go into the list.
class Recorder {
 public:
  explicit Recorder(Blocks& blocks);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();
};

}  // namespace opyard::torch_stable
