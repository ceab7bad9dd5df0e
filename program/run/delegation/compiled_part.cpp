#include "program/run/delegation/compiled_part.hpp"

#include <algorithm>
#include <opyard/cxx/operator.hpp>

#include "core/support/abi.hpp"
#include "core/support/float_mode.hpp"
#include "program/model/tensors.hpp"
#include "program/run/delegation/blob_cache.hpp"
#include "program/run/delegation/shown_part.hpp"

namespace opyard::core::graph {
namespace {

// Those of this thread's innermost run of a part, for its shape rule.
constinit thread_local const Bindings* symbols_of_run = nullptr;

std::string obstacle_to_caching(const Delegate& delegate) {
  if (delegate.table.save == nullptr) return "the delegate has no save()";
  const Owner& owner = delegate.owner();
  if (owner.code == nullptr || !owner.file_digest.empty()) return "";
  return "the delegate was not added in open(), or the plugin's file changed while it was loading";
}

Tensor blob_from(const Delegate& delegate, void* compiled) {
  oy_tensor* saved = nullptr;
  check(delegate.table.save(delegate.table.self, compiled, &saved));
  Tensor blob = Tensor::adopt(saved);
  if (!blob.defined() || blob.dtype() != DType::UInt8 || blob.device() != Device::cpu() ||
      blob.is_fake() || !blob.is_contiguous()) {
    fail(OY_PLUGIN_FAILED, "save() must give a contiguous uint8 tensor on cpu.");
  }
  return blob;
}

}  // namespace

CompiledPart::CompiledPart(Runtime& runtime, Device device, const Part& part,
                           const Bindings& symbols, const CacheSettings& cache)
    : runtime_(runtime), device_(device), delegate_(part.delegate) {
  const ShownPart shown(runtime, device, part, symbols);
  const oy_graph& graph = shown.graph();
  shapes_ = shown.shapes;
  tensor_arguments_ = shown.tensor_arguments;
  const auto shape_of = [](const oy_variable* variable) {
    const Tensor tensor = Tensor::share(variable->value.as_tensor);
    return Shape{
        variable->name, tensor.dtype(), {tensor.sym_sizes().begin(), tensor.sym_sizes().end()}};
  };
  for (const oy_variable* input : std::span(graph.inputs, graph.input_count)) {
    if (input->value.tag == OY_TAG_TENSOR) {
      inputs_.push_back(shape_of(input));
    } else {
      numbers_.push_back(SymInt::from_c(input->value.as_int));
    }
  }
  for (const oy_variable* output : std::span(graph.outputs, graph.output_count)) {
    outputs_.push_back(shape_of(output));
    updates_ |= output->updates != nullptr;
  }
  obtain(graph, cache);
  define_operator(part, graph);
}

void CompiledPart::obtain(const oy_graph& graph, const CacheSettings& settings) {
  const KeptFloatMode float_mode;  // an SDK's libraries may switch subnormal numbers off
  const oy_delegate& table = delegate_->table;
  const BlobCache cache(settings);
  std::optional<BlobKey> key;
  if (!settings.folder.empty()) {
    provenance.unsaved = obstacle_to_caching(*delegate_);
    if (provenance.unsaved.empty()) key = key_for(*delegate_, graph);
  }

  void* made = nullptr;
  if (key) {
    BlobCache::Found found = cache.find(*key);
    provenance = {.passed_by = std::move(found.why_not),
                  .is_fault = found.is_fault || settings.is_read_only};
    if (settings.is_read_only && provenance.passed_by.empty()) {
      provenance.passed_by = fmt::format(
          "{} has no blob for it, and is only read. `opyard compile` writes one", settings.folder);
    }
    try {
      if (found.blob.defined()) {
        check(table.load(table.self, &graph, found.blob.get(), &made));
        compiled_.emplace(*delegate_, made);
        provenance = {.is_from_cache = true, .blob = cache.path_of(*key).string()};
        return;
      }
    } catch (const Error& error) {
      provenance = {.passed_by = fmt::format("the delegate cannot load {}: {}",
                                             cache.path_of(*key).string(), error.what()),
                    .is_fault = true};
    }
  }
  check(table.compile(table.self, &graph, &made));
  compiled_.emplace(*delegate_, made);
  if (!key || settings.is_read_only) return;
  try {
    cache.store(*key, blob_from(*delegate_, made));
    provenance.blob = cache.path_of(*key).string();
  } catch (const Error& error) {
    provenance.unsaved = error.what();
    provenance.is_fault = true;
  }
}

void CompiledPart::define_operator(const Part& part, const oy_graph& graph) {
  Schema schema{.name = {delegate_->name, part.name.substr(delegate_->name.size() + 2)}};
  for (const oy_variable* input : std::span(graph.inputs, graph.input_count)) {
    const bool is_updated = std::ranges::count(std::span(graph.outputs, graph.output_count), input,
                                               &oy_variable::updates) > 0;
    schema.arguments.push_back(
        {.name = input->name,
         .type = {input->value.tag == OY_TAG_TENSOR ? TypeKind::Tensor : TypeKind::Int},
         .alias = is_updated ? "!" : ""});
  }
  schema.results.resize(graph.output_count);
  op_.emplace(runtime_, delegate_->origin, schema, *delegate_->key,
              UnlistedOperator::Function{delegate_->table.run, compiled_->state},
              UnlistedOperator::Function{make_results, this});
}

oy_error* CompiledPart::make_results(const oy_call* call, const oy_value* /*arguments*/,
                                     oy_value* results) {
  const auto& self = *static_cast<const CompiledPart*>(call->state);
  return guarded([&] {
    for (const Shape& output : self.outputs_) {
      const std::vector<int64_t> sizes = self.sizes_of(output, *symbols_of_run);
      *results++ = boxed(meta_tensor(sizes, output.dtype, {})).release();
    }
  });
}

std::vector<int64_t> CompiledPart::sizes_of(const Shape& shape, const Bindings& symbols) const {
  std::vector<int64_t> sizes;
  sizes.reserve(shape.sizes.size());
  for (const SymInt size : shape.sizes) {
    sizes.push_back(size.is_symbolic() ? shapes_->evaluate(size, symbols) : size.get());
  }
  return sizes;
}

void CompiledPart::require_shape(const Tensor& tensor, const Shape& shape, const Bindings& symbols,
                                 std::string_view role) const {
  const std::vector<int64_t> sizes = sizes_of(shape, symbols);
  const auto text = [](DType dtype, IntList all, Device device) {
    return fmt::format("{} {} on {}", to_string(dtype), to_string(all), to_string(&kHost, device));
  };
  if (tensor.dtype() == shape.dtype && std::ranges::equal(tensor.sizes(), sizes) &&
      tensor.device() == device_) {
    return;
  }
  fail(OY_PLUGIN_FAILED, "the {} \"{}\" is {}, but should be {}.", role, shape.name,
       text(tensor.dtype(), tensor.sizes(), tensor.device()), text(shape.dtype, sizes, device_));
}

std::vector<Tensor> CompiledPart::run(std::span<const oy_value> arguments, const Bindings& symbols,
                                      bool& may_have_written) const {
  std::vector<Tensor> held;
  std::vector<oy_value> given;
  given.reserve(inputs_.size() + numbers_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    Tensor input = Tensor::share(arguments[tensor_arguments_[i]].as_tensor);
    require_shape(input, inputs_[i], symbols, "input");
    if (!input.is_contiguous()) {
      const Operator copy = RuntimeRef(&kHost, &runtime_).op("aten::copy_");
      input = held.emplace_back(copy(empty_like(input), input));
    }
    given.push_back(oy_value_tensor(input.get()));
  }
  for (const SymInt number : numbers_) {
    given.push_back(oy_value_int(shapes_->evaluate(number, symbols)));
  }

  std::vector<oy_value> returned(outputs_.size());
  std::vector<Tensor> results(returned.size());
  const Bindings* const outer = std::exchange(symbols_of_run, &symbols);
  oy_error* outcome = op_->call(given, returned);
  symbols_of_run = outer;
  if (outcome == &declined) fail(OY_NOT_IMPLEMENTED, "it declines these inputs.");
  may_have_written = updates_ && (outcome == nullptr || outcome->code != OY_NOT_IMPLEMENTED);
  check(outcome);
  for (size_t i = 0; i < results.size(); ++i) results[i] = Tensor::adopt(returned[i].as_tensor);
  for (size_t i = 0; i < results.size(); ++i) {
    require_shape(results[i], outputs_[i], symbols, "result");
  }
  return results;
}

}  // namespace opyard::core::graph
