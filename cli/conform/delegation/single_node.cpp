#include "cli/conform/delegation/single_node.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "cli/conform/delegation/program_builder.hpp"
#include "cli/conform/delegation/temporary_folder.hpp"
#include "cli/conform/staged_call.hpp"
#include "core/ir/literals.hpp"
#include "core/support/abi.hpp"
#include "program/model/footprint.hpp"
#include "program/model/tensors.hpp"
#include "program/passes/delegation/offers.hpp"
#include "program/passes/delegation/presenter.hpp"
#include "program/run/delegation/compiled_part.hpp"
#include "program/run/delegation/shown_part.hpp"

namespace opyard::cli::conform {
namespace {

using namespace core::graph;

constexpr std::string_view kAsStrided = "aten::as_strided";
constexpr size_t kCallsForOneWithConstants = 4;
constexpr size_t kCallsForOneFromABlob = 3;
// Compilers tend to have other kernels for sizes that vary.
constexpr size_t kCallsForTwoWithASymbol = 5;
constexpr const char* kSymbol = "n";

struct SingleNode {
  Part part;
  std::vector<oy_value> inputs;
  std::vector<Tensor> outputs;  // fake
  Bindings symbols;
};

// All that a graph of the call shows, but for the values of constants.
std::string signature_of(const oy_value& value) {
  if (value.tag == OY_TAG_LIST) {
    std::string text = "[";
    for (const oy_value& item : core::items_of(value)) text += signature_of(item) + ',';
    return text + ']';
  }
  const Tensor tensor = Tensor::share(value.tag == OY_TAG_TENSOR ? value.as_tensor : nullptr);
  if (!tensor.defined() || tensor.is_wrapped_number()) return literal_text(value);
  return to_string(tensor.dtype()) + to_string(tensor.sizes()) +
         to_string(&core::kHost, tensor.device());
}

// For a delegate, as_strided counts in its argument's elements, and always has an offset. What
// slice_scatter and its like give for a tensor that overlaps itself depends on its strides.
bool is_as_host_shows_it(const core::OperatorEntry& op, std::span<const oy_value> arguments) {
  const std::string& base = op.definition->schema.name.base;
  if ((base == "copy" || base.ends_with("_scatter")) && arguments[0].tag == OY_TAG_TENSOR) {
    return value_as<Tensor>(arguments[0]).is_contiguous();
  }
  if (op.full_name != kAsStrided) return true;
  const Tensor self = value_as<Tensor>(arguments[0]);
  const IntList sizes = value_as<IntList>(arguments[1]);
  const IntList strides = value_as<IntList>(arguments[2]);
  return self.is_contiguous() && self.storage_offset() == 0 && arguments[3].tag == OY_TAG_INT &&
         sizes.size() == strides.size() &&
         arguments[3].as_int + reach_of(sizes, strides) <= self.numel();
}

bool is_taken(core::Runtime& runtime, Device device, const Part& part) {
  const Graph& graph = part.program.graph;
  Catalog catalog(runtime, device);
  if (draws_random_numbers(catalog, graph.body.nodes.back())) return false;
  ValueShapes shapes(runtime, part.symbols, shape_kind_for(part));
  const auto is_weight = [&](ValueId value) {
    return std::ranges::count(part.program.weights, value, &Weight::value) > 0;
  };
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    if (!is_weight(value) && !catalog.device_has(graph.values[value].dtype)) return false;
  }
  Presenter presenter(catalog, *part.delegate, graph, shapes, {is_weight});
  const ShownCall call = presenter.show(graph.body.nodes.back());
  Border border;
  for (const Operand& output : graph.body.outputs)
    border.outputs.push_back(presenter.tensor_for(output.value));
  return presenter.ask(ShownGraph(catalog, part.name, {&call, 1}, presenter.labels(), border), 0)
      .why_not.empty();
}

// Nothing if the delegate does not take it. Throws if the operator does not.
std::optional<SingleNode> make_single_node(const std::shared_ptr<const core::Delegate>& delegate,
                                           Device device, const core::OperatorEntry& op,
                                           std::span<const oy_value> arguments, bool has_constants,
                                           bool has_symbol = false) {
  if (!is_as_host_shows_it(op, arguments)) return std::nullopt;
  core::Runtime& runtime = core::Runtime::from(op.runtime);
  ProgramBuilder builder(runtime, device, "a graph of one node");
  SingleNode single{{.name = delegate->name + "::part0", .delegate = delegate}};
  // The symbol stands for the first size above 1, wherever an input has that size.
  std::optional<SymInt> symbol;
  const auto size_for = [&](int64_t size) -> SymInt {
    if (has_symbol && !symbol && size > 1) {
      symbol = builder.symbol(kSymbol, size, 2 * size);
      single.symbols[kSymbol] = oy_value_int(size);
      single.part.symbols[kSymbol] = {2, 2 * size};
    }
    return symbol && single.symbols[kSymbol].as_int == size ? *symbol : SymInt(size);
  };
  const auto stand_in = [&](oy_tensor* handle) {
    Tensor tensor = Tensor::share(handle);
    if (tensor.is_wrapped_number()) return tensor.release();
    if (has_constants && (!single.inputs.empty() || tensor.device() != device)) {
      const Operator clone = RuntimeRef(&core::kHost, &runtime).op("aten::clone");
      return builder.weight(clone(fetched(tensor))).release();
    }
    single.inputs.push_back(oy_value_tensor(handle));
    std::vector<SymInt> sizes;
    std::ranges::transform(tensor.sizes(), std::back_inserter(sizes), size_for);
    return builder.input(sizes, tensor.dtype()).release();
  };
  std::vector<core::Value> twins;
  std::vector<oy_value> lent;
  for (const oy_value& argument : arguments) {
    lent.push_back(twins.emplace_back(core::map_tensors(argument, stand_in)).get());
  }
  std::vector<core::Value> results;
  try {
    results = builder.call(op.full_name, lent);
  } catch (const Error& error) {
    if (error.code() == OY_DATA_DEPENDENT || symbol) return std::nullopt;
    throw;
  }
  // Programs seldom use the results after the first, and a delegate may take the node only then.
  for (const size_t count : {results.size(), size_t{1}}) {
    single.outputs.clear();
    for_each_tensor(std::span(results).first(count),
                    [&](oy_tensor* each) { single.outputs.push_back(Tensor::share(each)); });
    single.part.program = builder.finish(single.outputs);
    single.part.is_opened.assign(single.part.program.graph.body.nodes.size(), false);
    single.part.updated_inputs.assign(single.outputs.size(), std::nullopt);
    if (!single.outputs.empty() && is_taken(runtime, device, single.part)) return single;
    if (results.size() == 1) break;
  }
  return std::nullopt;
}

class DelegateKernel {
 public:
  DelegateKernel(std::shared_ptr<const core::Delegate> delegate, Device device)
      : delegate_(std::move(delegate)), device_(device) {}

  bool run(const core::OperatorEntry& op, std::span<const oy_value> arguments,
           std::span<oy_value> results) {
    const std::string signature =
        signature_of(oy_value_list(arguments.data(), static_cast<uint32_t>(arguments.size())));
    bool has_constants = std::hash<std::string>()(signature) % kCallsForOneWithConstants == 0;
    for (const oy_value& argument : arguments) {
      core::for_each_tensor(argument, [&](const oy_tensor* each) {
        has_constants |=
            from_c(each->device) != device_ && (each->flags & OY_TENSOR_WRAPPED_NUMBER) == 0;
      });
    }
    std::optional<SingleNode> single;
    if (delegate_->has(OY_DELEGATE_SYMBOLIC) &&
        std::hash<std::string>()(signature) % kCallsForTwoWithASymbol < 2) {
      single = make_single_node(delegate_, device_, op, arguments, has_constants, true);
    }
    if (!single) single = make_single_node(delegate_, device_, op, arguments, has_constants);
    if (!single) return false;
    // The operator itself refuses strides that it cannot take, which no delegate sees. It gives the
    // results that the graph lacks too, and the form of a list.
    std::vector<core::Value> all;
    const bool asks_operator = results.size() > 1 ||
                               op.full_name.find("view") != std::string::npos ||
                               op.definition->schema.results[0].type.kind != core::TypeKind::Tensor;
    if (asks_operator) call_once({&op, nullptr, device_}, arguments, all);
    bool has_written = false;
    std::vector<Tensor> made = compiled_for(op, single->part, signature)
                                   ->run(single->inputs, single->symbols, has_written);
    if (!asks_operator) all.push_back(boxed(made[0]));
    size_t next = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = core::map_tensors(all[i].get(), [&](oy_tensor* other) {
                     return (next < made.size() ? made[next++] : Tensor::share(other)).release();
                   }).release();
    }
    return true;
  }

 private:
  // Many samples differ from the one before only in their values or strides.
  std::shared_ptr<const CompiledPart> compiled_for(const core::OperatorEntry& op, const Part& part,
                                                   const std::string& signature) {
    const auto obtain = [&](const core::CacheSettings& cache) {
      return std::make_shared<const CompiledPart>(core::Runtime::from(op.runtime), device_, part,
                                                  Bindings(), cache);
    };
    const auto compile = [&] {
      const bool is_reloaded = std::hash<std::string>()(signature) % kCallsForOneFromABlob == 0;
      if (!is_reloaded || delegate_->table.save == nullptr) return obtain({});
      const TemporaryFolder folder;
      obtain({folder.path()});
      return obtain({folder.path()});
    };
    if (!part.program.weights.empty()) return compile();
    const std::lock_guard lock(mutex_);
    if (last_signature_ != signature || last_ == nullptr) last_ = compile();
    last_signature_ = signature;
    return last_;
  }

  const std::shared_ptr<const core::Delegate> delegate_;
  const Device device_;
  std::mutex mutex_;
  std::string last_signature_;
  std::shared_ptr<const CompiledPart> last_;
};

}  // namespace

bool can_be_delegated(const core::OperatorEntry& op) {
  if (op.definition == nullptr || op.definition->writes_arguments) return false;
  const std::vector<core::Parameter>& results = op.definition->schema.results;
  const auto is_tensors = [](const core::Parameter& each) { return holds_tensors(each.type); };
  return !results.empty() && std::ranges::all_of(results, is_tensors) &&
         (op.full_name == kAsStrided || !reads_raw({.op = op.full_name}));
}

bool takes_call(const std::shared_ptr<const core::Delegate>& delegate, Device device,
                const core::OperatorEntry& op, std::span<const oy_value> arguments) try {
  return make_single_node(delegate, device, op, arguments, false).has_value();
} catch (const Error&) {
  return false;
}

std::shared_ptr<const core::Kernel> kernel_for_delegate(
    const std::shared_ptr<const core::Delegate>& delegate, Device device,
    const core::OperatorEntry& op) {
  auto kernel = std::make_shared<core::Kernel>();
  kernel->function = [](const oy_call* call, const oy_value* arguments, oy_value* results) {
    bool is_run = false;
    oy_error* error = core::guarded([&] {
      is_run = static_cast<DelegateKernel*>(call->state)
                   ->run(core::OperatorEntry::from(call->op), {arguments, call->argument_count},
                         {results, call->result_count});
    });
    return error != nullptr || is_run ? error : &core::declined;
  };
  kernel->is_composite = true;
  kernel->origin = delegate->origin;
  kernel->op = const_cast<core::OperatorEntry*>(&op);
  kernel->key =
      const_cast<core::Key*>(core::Runtime::from(op.runtime).read([](const core::Registry& all) {
        return all.keys.find("CompositeExplicitAutograd");
      }));
  kernel->state = new DelegateKernel(delegate, device);
  kernel->destroy_state = [](void* state) { delete static_cast<DelegateKernel*>(state); };
  return kernel;
}

}  // namespace opyard::cli::conform
