#include "program/passes/delegation/insides.hpp"

#include <algorithm>
#include <optional>
#include <opyard/cxx/operator.hpp>

#include "core/call/awareness.hpp"
#include "core/call/frame.hpp"
#include "core/call/kernel_watch.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/symbolic_values.hpp"
#include "program/model/tensors.hpp"
#include "program/passes/layouts.hpp"

namespace opyard::core::graph {
namespace {

constexpr const char* kAsStrided = "aten::as_strided";

[[noreturn]] void give_up() { throw Error(OY_NOT_IMPLEMENTED, "it cannot be followed."); }

bool have_one_shape(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() &&
         std::ranges::equal(a.sym_sizes(), b.sym_sizes(),
                            [](SymInt x, SymInt y) { return known_equal(x, y); });
}

Value list_value(SymIntList sizes) {
  return Value::copy_of(
      oy_value_sym_ints(detail::bits_of(sizes).data(), static_cast<uint32_t>(sizes.size())));
}

// Runs one kernel on fake twins of the arguments, which have the strides that the kernel gives
// them. What the delegate is shown of each is a contiguous tensor.
class Follower : KernelWatch {
 public:
  Follower(Catalog& catalog, const FakeMode& mode, const ShownCall& outer)
      : KernelWatch(&catalog.runtime), catalog_(catalog), mode_(mode), outer_(outer) {}

  // Throws if it cannot be followed.
  std::vector<ShownCall> follow(const Table& table, const Kernel& kernel, Labels& labels) {
    std::vector<Value> twins;
    std::vector<oy_value> lent;
    for (const Value& argument : outer_.arguments) {
      twins.push_back(map_tensors(argument.get(), [&](oy_tensor* each) { return twin_of(each); }));
      lent.push_back(twins.back().get());
    }
    std::vector<oy_value> returned(table.result_count);
    std::vector<Value> results(returned.size());
    check(run_kernel(table, kernel, bit(kMetaSlot), lent.data(), returned.data(), nullptr));
    std::ranges::transform(returned, results.begin(), Value::adopt);
    if (is_lost_) give_up();

    std::vector<oy_tensor*> wanted;
    for_each_tensor(outer_.results, [&](oy_tensor* each) { wanted.push_back(each); });
    size_t count = 0;
    for_each_tensor(results, [&](oy_tensor* made) {
      if (count == wanted.size()) give_up();
      give_as(wanted[count++], shown_for(made));
    });
    if (count != wanted.size()) give_up();
    return finish(labels);
  }

 private:
  struct Followed {
    Tensor traced;
    Tensor shown;
  };

  oy_error* on_call(const WatchedCall& call, const std::function<oy_error*()>& run) override {
    oy_error* outcome = unwatched(run);
    oy_error* own = outcome == nullptr ? guarded([&] { record(call); }) : nullptr;
    is_lost_ |= outcome != nullptr || own != nullptr;
    free_error(own);
    return outcome;
  }
  void on_read(const oy_tensor* tensor) override { is_lost_ |= tensor->fake_mode != nullptr; }
  void on_access_to_fake() noexcept override { is_lost_ = true; }

  Tensor contiguous_like(const Tensor& tensor) const {
    return mode_.empty(tensor.sym_sizes(), tensor.dtype(), catalog_.device);
  }

  void remember(const Tensor& traced, const Tensor& shown) {
    followed_[traced.get()] = {traced, shown};
    owners_.try_emplace(traced.get()->storage, traced.get());
  }

  oy_tensor* twin_of(oy_tensor* handle) {
    const Tensor shown = Tensor::share(handle);
    Tensor twin = shown.is_wrapped_number() ? shown : contiguous_like(shown);
    remember(twin, shown);
    return twin.release();
  }

  Tensor add_value(const Tensor& like) { return new_values_.emplace_back(contiguous_like(like)); }

  void add_view(const Tensor& result, const Tensor& base, const Tensor& layout) {
    ShownCall& call = calls_.emplace_back(ShownCall{.op = &catalog_.facts(kAsStrided)});
    call.arguments.push_back(boxed(base));
    call.arguments.push_back(list_value(layout.sym_sizes()));
    call.arguments.push_back(list_value(layout.sym_strides()));
    call.arguments.push_back(Value::copy_of(oy_value_sym_int(layout.sym_storage_offset().get())));
    call.results.push_back(boxed(result));
  }

  // A tensor that no call has given is a number, or a view that the kernel has made itself.
  Tensor shown_for(oy_tensor* handle) {
    if (const auto known = followed_.find(handle); known != followed_.end()) {
      return known->second.shown;
    }
    Tensor tensor = Tensor::share(handle);
    if (!tensor.is_fake()) {
      if (!tensor.is_wrapped_number()) give_up();
      remember(tensor, numbers_.emplace_back(tensor));
      return tensor;
    }
    const auto owner = owners_.find(handle->storage);
    if (owner == owners_.end()) give_up();
    const auto [base, shown_base] = followed_.at(owner->second);
    if (base.dtype() != tensor.dtype() || !base.is_contiguous() ||
        !known_equal(base.sym_storage_offset(), 0)) {
      give_up();
    }
    const Tensor shown = add_value(tensor);
    add_view(shown, shown_base, tensor);
    remember(tensor, shown);
    return shown;
  }

  void record(const WatchedCall& watched) {
    const Facts& facts = catalog_.facts(watched.table.op->full_name);
    const std::string& base = facts.schema.name.base;
    if (facts.name() == kAsStrided) return;  // it counts in the traced strides: see shown_for()
    if (watched.is_redispatch || watched.table.definition->writes_arguments || facts.is_random() ||
        reads_raw({.op = facts.name()}) || base.starts_with("empty") ||
        base.starts_with("new_empty") || watched.table.result_count == 0) {
      give_up();
    }
    const std::span results(watched.results, watched.table.result_count);
    if (results.size() == 1 && results[0].tag == OY_TAG_TENSOR &&
        followed_.contains(results[0].as_tensor)) {
      return;  // it has handed an argument on
    }
    ShownCall call{.op = &facts};
    for (const oy_value& argument : std::span(watched.arguments, watched.table.argument_count)) {
      call.arguments.push_back(
          map_tensors(argument, [&](oy_tensor* each) { return shown_for(each).release(); }));
    }
    for (const oy_value& result : results) {
      if (result.tag != OY_TAG_TENSOR && result.tag != OY_TAG_LIST) give_up();
      call.results.push_back(map_tensors(result, [&](oy_tensor* handle) {
        const Tensor made = Tensor::share(handle);
        Tensor shown = add_value(made);
        if (!followed_.contains(handle)) remember(made, shown);
        return shown.release();
      }));
    }
    calls_.push_back(std::move(call));
  }

  // Each of the outer results needs a call that gives it and no other.
  void give_as(oy_tensor* wanted, const Tensor& made) {
    const Tensor result = Tensor::share(wanted);
    if (!have_one_shape(made, result)) give_up();
    const auto own = std::ranges::find(new_values_, made.get(), &Tensor::get);
    if (own != new_values_.end() && renamed_.try_emplace(made.get(), wanted).second) return;
    add_view(result, made, result);
  }

  std::vector<ShownCall> finish(Labels& labels) {
    const auto rename = [&](oy_tensor* handle) {
      const auto other = renamed_.find(handle);
      return Tensor::share(other != renamed_.end() ? other->second : handle).release();
    };
    for (size_t i = 0; i < calls_.size(); ++i) {
      calls_[i].name = fmt::format("{}.{}", outer_.name, i);
      for (auto* values : {&calls_[i].arguments, &calls_[i].results}) {
        for (Value& value : *values) value = map_tensors(value.get(), rename);
      }
      size_t count = 0;
      for_each_tensor(calls_[i].results, [&](oy_tensor* result) {
        const std::string suffix = count++ > 0 ? fmt::format("[{}]", count - 1) : "";
        labels.try_emplace(result, Label{Tensor::share(result), calls_[i].name + suffix});
      });
    }
    for (size_t i = 0; i < numbers_.size(); ++i) {
      labels.try_emplace(numbers_[i].get(),
                         Label{numbers_[i], fmt::format("{}.number{}", outer_.name, i), true});
    }
    return std::move(calls_);
  }

  Catalog& catalog_;
  const FakeMode& mode_;
  const ShownCall& outer_;
  bool is_lost_ = false;
  std::vector<ShownCall> calls_;
  std::map<const oy_tensor*, Followed> followed_;         // by the traced one
  std::map<const oy_storage*, const oy_tensor*> owners_;  // the first that had each storage
  std::vector<Tensor> new_values_;
  std::vector<Tensor> numbers_;
  std::map<const oy_tensor*, oy_tensor*> renamed_;
};

std::vector<const Kernel*> kernels_to_follow(const Runtime& runtime, const ShownCall& call) {
  std::vector<oy_value> arguments(call.arguments.size());
  std::ranges::transform(call.arguments, arguments.begin(), &Value::get);
  bool is_symbolic = std::ranges::any_of(arguments, has_symbols);
  for_each_tensor(call.arguments,
                  [&](const oy_tensor* each) { is_symbolic |= each->symbolic != nullptr; });
  const DTypes dtypes = dtype_uses(arguments);
  std::vector<const Kernel*> kernels;
  runtime.read([&](const Registry&) {
    for (const Kernel* kernel : call.op->entry->kernels) {
      if (kernel->only_calls() && kernel->function != nullptr && kernel->is_callable() &&
          !kernel->falls_back() && (!is_symbolic || takes_symbols(*kernel)) &&
          AcceptedDTypes(*kernel, nullptr).first_refused(dtypes) == nullptr) {
        kernels.push_back(kernel);
      }
    }
  });
  std::ranges::stable_partition(kernels, &Kernel::is_composite);
  return kernels;
}

}  // namespace

std::vector<std::vector<ShownCall>> find_insides(Catalog& catalog, const FakeMode& mode,
                                                 const ShownCall& call, Labels& labels) {
  std::vector<std::vector<ShownCall>> found;
  if (call.op->name() == kAsStrided) return found;
  Runtime& runtime = catalog.runtime;
  ThreadState& thread = runtime.this_thread();
  std::optional<OutermostCall> outermost;  // no kernel is freed meanwhile
  if (!thread.is_in_call()) outermost.emplace(runtime.threads, thread);
  const std::vector<const Kernel*> kernels = kernels_to_follow(runtime, call);
  const Table* table = runtime.table_of(*call.op->entry);
  if (kernels.empty() || table == nullptr || table->argument_count != call.arguments.size()) {
    return found;
  }
  const KeyGuard unseen(&kHost, &runtime, {.excluded = bits(kFirstLayerSlot, kMaxLayers)});
  const FakeMode::Scope faking = mode.enter();
  for (const Kernel* kernel : kernels) {
    try {
      found.push_back(Follower(catalog, mode, call).follow(*table, *kernel, labels));
    } catch (const Error&) {
      continue;
    }
  }
  return found;
}

}  // namespace opyard::core::graph
