// Has a part compiled when that is first needed, runs it, and falls back as the manifest allows.
#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/registry/runtime.hpp"
#include "core/support/forks.hpp"
#include "program/model/part.hpp"
#include "program/run/interpreter.hpp"

namespace opyard::core::graph {

class CompiledPart;
class Instance;

// Safe on any thread. The results of each run are those of the part's node: they share memory with
// nothing, and the inputs that it updates have been written.
class PartRunner {
 public:
  // `cache` is the manifest's, unless it is given.
  PartRunner(Runtime& runtime, Device device, std::shared_ptr<const Part> part,
             std::string program_name, std::optional<CacheSettings> cache = std::nullopt);
  PartRunner(const PartRunner&) = delete;
  PartRunner& operator=(const PartRunner&) = delete;
  ~PartRunner();

  // At load: reads the part's weights, and compiles it unless that has to wait for a run's sizes.
  void prepare();
  // Only a part that may be compiled again keeps them.
  void let_go_of_weights();

  // `hooks` serve the fallback.
  std::vector<Value> run(std::span<const oy_value> arguments, const Bindings& symbols,
                         const Hooks& hooks) const;
  std::vector<Value> run_without_delegate(std::span<const oy_value> arguments,
                                          const Hooks& hooks) const;
  // Throws where run() would fall back.
  std::vector<Value> run_by_delegate(std::span<const oy_value> arguments,
                                     const Bindings& symbols) const;

  const Part& part() const { return *part_; }
  Device device() const { return device_; }

  struct Counts {
    std::atomic<size_t> compiles = 0;
    std::atomic<size_t> loads = 0;  // from the cache
    std::atomic<size_t> runs = 0;   // by the delegate
    std::atomic<size_t> fallbacks = 0;
  };
  const Counts& counts() const { return counts_; }
  // Why the part that was used last did not come from the cache, or did not go there.
  std::string last_cache_problem() const;

 private:
  using Sizes = std::vector<int64_t>;  // one for each of the part's symbols
  struct Variant {
    Sizes sizes;
    std::shared_ptr<const CompiledPart> compiled;
    std::string failure;                // if that is null
    oy_code code = OY_NOT_IMPLEMENTED;  // of the failure
  };

  Sizes sizes_in(const Bindings& symbols) const;
  void check_small_sizes(const Sizes& sizes, const Bindings& symbols) const;
  Variant variant_for(const Bindings& symbols) const;
  std::optional<Variant> find_variant(const Sizes& sizes) const;
  Variant compile(Sizes sizes, const Bindings& symbols) const;
  Instance& fallback() const;
  void require_leave_to_fall_back(const std::string& failure) const;
  void warn_of_fallback(const std::string& failure) const;
  std::vector<Value> run_compiled(const CompiledPart& compiled, std::span<const oy_value> arguments,
                                  const Bindings& symbols, bool& may_have_written) const;
  std::vector<Value> conclude(std::vector<Tensor> results,
                              std::span<const oy_value> arguments) const;

  Runtime& runtime_;
  const Device device_;
  const std::shared_ptr<const Part> part_;
  const std::string program_name_;
  const CacheSettings cache_;
  const Operator copy_;
  std::vector<Weight> kept_weights_;

  mutable Mutex mutex_;                               // for the next three
  mutable std::list<Variant> variants_;               // the last used first
  mutable std::map<Sizes, std::string> small_sizes_;  // each with why it will not do, or nothing
  mutable std::unique_ptr<Instance> fallback_;
  mutable TurnMutex making_;  // a variant, or the fallback
  mutable std::atomic<bool> has_warned_{false};
  mutable Counts counts_;
};

// Prepares them all, and reads a weight that several have only once.
void prepare_all(std::deque<PartRunner>& runners);

// The part's nodes as a program that the host can run. It gives the updates as outputs.
Program program_of(const Part& part);

}  // namespace opyard::core::graph
