#include "program/run/delegation/part_runner.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>

#include "core/registry/look_up.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "program/model/tensors.hpp"
#include "program/run/delegation/compiled_part.hpp"
#include "program/run/delegation/shared_weights.hpp"
#include "program/run/delegation/shown_part.hpp"
#include "program/run/instance.hpp"

namespace opyard::core::graph {
namespace {

constexpr size_t kMostSmallSizes = 4096;

CacheSettings cache_of(const Runtime& runtime) {
  return runtime.read([](const Registry& registry) { return registry.deployment.cache; });
}

std::string as_sentence(std::string text) {
  text.erase(text.find_last_not_of(". \n") + 1);
  return indent_rest(text, "  ") + '.';
}

}  // namespace

PartRunner::PartRunner(Runtime& runtime, Device device, std::shared_ptr<const Part> part,
                       std::string program_name, std::optional<CacheSettings> cache)
    : runtime_(runtime),
      device_(device),
      part_(std::move(part)),
      program_name_(std::move(program_name)),
      cache_(cache ? *std::move(cache) : cache_of(runtime)),
      copy_(&operator_handle(runtime, "aten::copy_")) {}

PartRunner::~PartRunner() = default;

void PartRunner::prepare() {
  kept_weights_ = read_weights(*part_, runtime_);
  if (part_->has_variants()) return;
  const Variant variant = compile({}, {});
  variants_.push_back(variant);
  if (variant.compiled != nullptr) return;
  require_leave_to_fall_back(variant.failure);
  try {
    fallback();
  } catch (const Error& error) {
    fail(error.code(), "{}\n  {}", variant.failure, error.what());
  }
  warn_of_fallback(variant.failure);
}

void prepare_all(std::deque<PartRunner>& runners) {
  for (PartRunner& runner : runners) runner.prepare();
  for (PartRunner& runner : runners) runner.let_go_of_weights();
}

void PartRunner::let_go_of_weights() {
  if (!part_->has_variants()) kept_weights_.clear();
}

PartRunner::Variant PartRunner::compile(Sizes sizes, const Bindings& symbols) const {
  const Arena::Scope outside_any_run(nullptr);
  const auto start = std::chrono::steady_clock::now();
  const auto log = [&](oy_log_level level, const std::string& message) {
    runtime_.log(level, fmt::format("{}: {} {}", program_name_, part_->name, message));
  };
  try {
    auto compiled =
        std::make_shared<const CompiledPart>(runtime_, device_, *part_, symbols, cache_);
    const Provenance& origin = compiled->provenance;
    ++(origin.is_from_cache ? counts_.loads : counts_.compiles);
    const oy_log_level level = origin.is_fault ? OY_LOG_WARNING : OY_LOG_INFO;
    if (!origin.passed_by.empty())
      log(level, "is compiled again: " + as_sentence(origin.passed_by));
    if (!origin.unsaved.empty()) log(level, "is not cached: " + as_sentence(origin.unsaved));
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    log(OY_LOG_INFO, fmt::format("was {} in {:.3f} s.",
                                 origin.is_from_cache ? "loaded from " + origin.blob : "compiled",
                                 time.count()));
    return {std::move(sizes), std::move(compiled)};
  } catch (const Error& error) {
    if (error.code() == OY_CANCELLED) throw;
    return {std::move(sizes), nullptr,
            fmt::format("{} cannot be compiled: {}", part_->name, as_sentence(error.what())),
            error.code()};
  }
}

PartRunner::Sizes PartRunner::sizes_in(const Bindings& symbols) const {
  Sizes sizes;
  for (const auto& [name, range] : part_->symbols) {
    const auto bound = symbols.find(name);
    if (bound == symbols.end() || bound->second.tag != OY_TAG_INT) {
      fail(OY_DATA_DEPENDENT, "the inputs give its symbol {} no value of 64 bits.", name);
    }
    sizes.push_back(bound->second.as_int);
  }
  return sizes;
}

void PartRunner::check_small_sizes(const Sizes& sizes, const Bindings& symbols) const {
  if (std::ranges::all_of(sizes, [](int64_t size) { return size > 1; })) return;
  std::optional<std::string> obstacle;
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = small_sizes_.find(sizes); known != small_sizes_.end()) {
      obstacle = known->second;
    }
  }
  if (!obstacle) {
    try {
      require_recorded_shapes(runtime_, device_, *part_, symbols);
      obstacle.emplace();
    } catch (const Error& error) {
      if (error.code() == OY_CANCELLED) throw;
      obstacle = error.what();
    }
    const std::lock_guard lock(mutex_);
    if (small_sizes_.size() == kMostSmallSizes) small_sizes_.clear();
    small_sizes_[sizes] = *obstacle;
  }
  if (!obstacle->empty()) throw Error(OY_INVALID_ARGUMENT, *obstacle);
}

std::optional<PartRunner::Variant> PartRunner::find_variant(const Sizes& sizes) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(variants_, sizes, &Variant::sizes);
  if (found == variants_.end()) return std::nullopt;
  variants_.splice(variants_.begin(), variants_, found);
  return *found;
}

PartRunner::Variant PartRunner::variant_for(const Bindings& symbols) const {
  Sizes sizes;
  try {
    sizes = sizes_in(symbols);
    check_small_sizes(sizes, symbols);
  } catch (const Error& error) {
    if (error.code() == OY_CANCELLED) throw;
    return {.failure = fmt::format("{} cannot run: {}", part_->name, error.what())};
  }
  if (!part_->has_variants()) sizes.clear();
  if (std::optional<Variant> known = find_variant(sizes)) return *std::move(known);
  const std::lock_guard turn(making_);
  if (std::optional<Variant> known = find_variant(sizes)) return *std::move(known);
  Variant made = compile(std::move(sizes), symbols);
  std::list<Variant> dropped;  // they go after the lock does
  const std::lock_guard lock(mutex_);
  variants_.push_front(made);
  if (variants_.size() > cache_.most_variants) {
    dropped.splice(dropped.end(), variants_, std::prev(variants_.end()));
  }
  return made;
}

std::string PartRunner::last_cache_problem() const {
  const std::lock_guard lock(mutex_);
  if (variants_.empty() || variants_.front().compiled == nullptr) return "";
  const Provenance& origin = variants_.front().compiled->provenance;
  return origin.passed_by.empty() ? origin.unsaved : origin.passed_by;
}

Program program_of(const Part& part) {
  Program program = part.program;
  std::vector<Node>& nodes = program.graph.body.nodes;
  std::vector<Node> constants = std::exchange(program.constants.nodes, {});
  nodes.insert(nodes.begin(), std::move_iterator(constants.begin()),
               std::move_iterator(constants.end()));
  return program;
}

Instance& PartRunner::fallback() const {
  const auto existing = [&] {
    const std::lock_guard lock(mutex_);
    return fallback_.get();
  };
  if (Instance* instance = existing()) return *instance;
  const std::lock_guard turn(making_);
  if (Instance* instance = existing()) return *instance;
  const Arena::Scope outside_any_run(nullptr);
  auto made = std::make_unique<Instance>(
      std::make_shared<Executable>(runtime_, program_of(*part_), device_, Dialect::Execution));
  const std::lock_guard lock(mutex_);
  fallback_ = std::move(made);
  return *fallback_;
}

void PartRunner::require_leave_to_fall_back(const std::string& failure) const {
  const Owner& owner = part_->delegate->owner();
  if (owner.settings.cpu_fallback != CpuFallback::Deny) return;
  fail(OY_PLUGIN_FAILED,
       "{}\n  The manifest sets cpu_fallback = \"deny\" for {}. Set it to \"warn\" or \"allow\" to "
       "run the part's nodes on kernels.",
       failure, owner.describe());
}

void PartRunner::warn_of_fallback(const std::string& failure) const {
  const Owner& owner = part_->delegate->owner();
  if (owner.settings.cpu_fallback != CpuFallback::Warn || has_warned_.exchange(true)) return;
  const std::string advice =
      owner.kind != Owner::Kind::Plugin
          ? ""
          : fmt::format(" To hear no more of such cases, set cpu_fallback = \"allow\" for {}.",
                        owner.describe());
  runtime_.log(OY_LOG_WARNING,
               fmt::format("{}: {}\n  Kernels run its {} instead.{}", program_name_, failure,
                           count_of(part_->program.graph.body.nodes.size(), "node"), advice));
}

std::vector<Value> PartRunner::conclude(std::vector<Tensor> results,
                                        std::span<const oy_value> arguments) const {
  std::vector<const oy_storage*> taken;
  taken.reserve(arguments.size() + results.size());
  for (const oy_value& argument : arguments) {
    if (argument.tag == OY_TAG_TENSOR) taken.push_back(argument.as_tensor->storage);
  }
  const auto target_of = [&](size_t output) {
    const std::optional<size_t> input = part_->updated_inputs[output];
    return input ? Tensor::share(arguments[*input].as_tensor) : Tensor();
  };
  const auto is_in_place = [&](size_t output) {
    const Tensor target = target_of(output);
    const Tensor& result = results[output];
    return target.defined() && result.shares_storage(target) &&
           result.storage_offset() == target.storage_offset() &&
           has_strides(result, target.strides());
  };
  // A compiler may hand an input, a constant or another result back as it is.
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_in_place(i)) continue;
    Tensor& result = results[i];
    if (result.is_read_only() || std::ranges::count(taken, result.get()->storage) > 0) {
      result = copy_(empty_like(result), result);
    }
    taken.push_back(result.get()->storage);
  }
  std::vector<Value> values;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!part_->updated_inputs[i]) {
      values.push_back(boxed(std::move(results[i])));
    } else if (!is_in_place(i)) {
      copy_(target_of(i), results[i]);
    }
  }
  return values;
}

std::vector<Value> PartRunner::run_without_delegate(std::span<const oy_value> arguments,
                                                    const Hooks& hooks) const {
  ++counts_.fallbacks;
  std::vector<Tensor> results;
  for (const Value& result : fallback().run(arguments, {.hooks = hooks})) {
    results.push_back(value_as<Tensor>(result.get()));
  }
  return conclude(std::move(results), arguments);
}

std::vector<Value> PartRunner::run_compiled(const CompiledPart& compiled,
                                            std::span<const oy_value> arguments,
                                            const Bindings& symbols, bool& may_have_written) const {
  std::vector<Tensor> results = compiled.run(arguments, symbols, may_have_written);
  ++counts_.runs;
  return conclude(std::move(results), arguments);
}

std::vector<Value> PartRunner::run_by_delegate(std::span<const oy_value> arguments,
                                               const Bindings& symbols) const {
  const Variant variant = variant_for(symbols);
  if (variant.compiled == nullptr) throw Error(variant.code, variant.failure);
  bool may_have_written = false;
  return run_compiled(*variant.compiled, arguments, symbols, may_have_written);
}

std::vector<Value> PartRunner::run(std::span<const oy_value> arguments, const Bindings& symbols,
                                   const Hooks& hooks) const {
  Variant variant = variant_for(symbols);
  std::string& failure = variant.failure;
  if (variant.compiled != nullptr) {
    bool may_have_written = false;
    try {
      return run_compiled(*variant.compiled, arguments, symbols, may_have_written);
    } catch (const Error& error) {
      if (error.code() == OY_CANCELLED || may_have_written) throw;
      failure = fmt::format("{} has failed: {}", part_->name, as_sentence(error.what()));
    }
  }
  require_leave_to_fall_back(failure);
  try {
    std::vector<Value> results = run_without_delegate(arguments, hooks);
    warn_of_fallback(failure);  // only now, since the fault may have been the inputs'
    return results;
  } catch (const Error& error) {
    fail(error.code(), "{}\n  after {}", error.what(), failure);
  }
}

}  // namespace opyard::core::graph
