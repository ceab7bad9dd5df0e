// What a delegate has made of a part, for one set of sizes or for all.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/call/unlisted_operator.hpp"
#include "core/registry/runtime.hpp"
#include "program/model/part.hpp"

namespace opyard::core::graph {

class ShownPart;
class ValueShapes;

// How a part came to be ready.
struct Provenance {
  bool is_from_cache = false;
  std::string blob;       // its file, if it has one now
  std::string passed_by;  // why a blob that was there was not used
  std::string unsaved;    // why it has none, although the manifest names a cache
  bool is_fault = false;  // one of those two is worth a warning
};

class CompiledPart {
 public:
  // Loads it from the cache, or else compiles it and saves it there. Throws what the delegate does.
  CompiledPart(Runtime& runtime, Device device, const Part& part, const Bindings& symbols,
               const CacheSettings& cache);

  // Gives one result for each of the part's outputs. Throws if the delegate fails, declines or
  // gives wrong shapes. `may_have_written` is set as soon as an input may have changed.
  std::vector<Tensor> run(std::span<const oy_value> arguments, const Bindings& symbols,
                          bool& may_have_written) const;

  Provenance provenance;

 private:
  struct Shape {
    std::string name;
    DType dtype;
    std::vector<SymInt> sizes;
  };
  struct Compiled {
    Compiled(const Delegate& delegate, void* state) noexcept : delegate(delegate), state(state) {}
    Compiled(const Compiled&) = delete;
    Compiled& operator=(const Compiled&) = delete;
    ~Compiled() { delegate.table.release(delegate.table.self, state); }

    const Delegate& delegate;
    void* const state;
  };

  static oy_error* make_results(const oy_call* call, const oy_value* arguments, oy_value* results);
  void obtain(const oy_graph& graph, const CacheSettings& settings);
  void define_operator(const Part& part, const oy_graph& graph);
  std::vector<int64_t> sizes_of(const Shape& shape, const Bindings& symbols) const;
  void require_shape(const Tensor& tensor, const Shape& shape, const Bindings& symbols,
                     std::string_view role) const;

  Runtime& runtime_;
  const Device device_;
  const std::shared_ptr<const Delegate> delegate_;
  std::optional<Compiled> compiled_;
  std::shared_ptr<const ValueShapes> shapes_;
  std::vector<size_t> tensor_arguments_;
  std::vector<Shape> inputs_;
  std::vector<SymInt> numbers_;
  std::vector<Shape> outputs_;
  bool updates_ = false;
  std::optional<UnlistedOperator> op_;
};

}  // namespace opyard::core::graph
