#include "python/src/kernel.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "python/src/arrays.hpp"
#include "python/src/loans.hpp"
#include "python/src/ops.hpp"
#include "python/src/tensor.hpp"
#include "python/src/values.hpp"

namespace opyard::python {
namespace {

// Each level takes some kilobytes of C stack, which Python's own limit does not count.
constexpr int kMaxDepth = 200;

thread_local const Frame* innermost = nullptr;

std::unordered_set<Callback*>& live_callbacks() {
  static auto* const all = new std::unordered_set<Callback*>;
  return *all;
}

// Owned references. Dropping one can run any Python code.
class Objects {
 public:
  explicit Objects(size_t room) : items_(room) {}
  Objects(const Objects&) = delete;
  ~Objects() {
    surviving_exit([&] {
      for (size_t i = 0; i < size_; ++i) Py_DECREF(items_[i]);
    });
  }

  PyObject* add(nb::object object) { return items_[size_++] = object.release().ptr(); }
  PyObject* const* data() const { return items_.data(); }

 private:
  Buffer<PyObject*> items_;
  size_t size_ = 0;
};

Callback& callback_in(void* state) { return static_cast<Callback&>(*static_cast<Litter*>(state)); }

const Signature& signature_for(Callback& callback, const oy_schema& schema) {
  if (callback.latest == nullptr || &callback.latest->schema != &schema) {
    callback.latest = callback.kind == Callback::Kind::Part
                          ? &callback.own.emplace(schema)
                          : &callback.session.signature_of(schema);
  }
  return *callback.latest;
}

bool any_requires_grad(std::span<const oy_value> values) {
  uint32_t flags = 0;
  for (const oy_value& value : values) {
    for_each_tensor(value, [&](const oy_value& each) { flags |= each.as_tensor->flags; });
  }
  return (flags & OY_TENSOR_REQUIRES_GRAD) != 0;
}

template <class Body>
oy_error* in_python(Callback& callback, const oy_call* call, const oy_value* arguments,
                    const Body& body) {
  const WithGil gil;
  if (!gil || callback.object == Py_None) {
    return host->error_new(OY_KERNEL_FAILED, "Python is exiting, and runs no more kernels.");
  }
  const Frame frame(callback.session, call,
                    call != nullptr && any_requires_grad({arguments, call->argument_count}));
  try {
    if (frame.depth > kMaxDepth) {
      raise(PyExc_RecursionError, "Python kernels are nested more than " +
                                      std::to_string(kMaxDepth) +
                                      " deep. Does one call its own operator?");
    }
    Objects function(1);  // the exit may drop it while it runs
    function.add(nb::borrow(callback.object));
    sweep();
    return body();
  } catch (abi::__forced_unwind&) {
    sleep_for_ever();
  } catch (...) {
    return caught_in_kernel();
  }
}

// The argument in whose memory an imported array lies, if any. Of several, one that the schema
// marks as aliased is the better.
oy_tensor* origin_of(const oy_tensor& result, const Signature& signature,
                     const oy_value* arguments) {
  oy_tensor* origin = nullptr;
  if (result.device.type != OY_DEVICE_CPU || result.numel <= 0) return origin;
  bool is_true_view = false;
  for (size_t i = 0; i < signature.arguments.size(); ++i) {
    for_each_tensor(arguments[i], [&](const oy_value& each) {
      const oy_tensor& tensor = *each.as_tensor;
      is_true_view |= tensor.storage == result.storage;
      const auto offset = reinterpret_cast<uintptr_t>(result.data) -
                          reinterpret_cast<uintptr_t>(tensor.storage->base);
      const bool holds_it = tensor.device.type == OY_DEVICE_CPU && tensor.data != nullptr &&
                            offset < tensor.storage->bytes;
      if (holds_it && (origin == nullptr || signature.arguments[i].is_aliased))
        origin = each.as_tensor;
    });
  }
  return is_true_view ? nullptr : origin;
}

// NumPy returns views of its inputs freely, and the runtime could not tell that such an array is
// one. It becomes a true view where the schema has one, and otherwise a copy.
void reveal_alias(oy_tensor*& handle, const Tensor& origin, bool is_declared) {
  const Tensor result = Tensor::share(handle);
  Tensor replacement = origin;
  if (!is_declared) {
    replacement = copy_of(*handle);
  } else if (result.data() != origin.data() || result.dtype() != origin.dtype() ||
             !std::ranges::equal(result.sizes(), origin.sizes()) ||
             !std::ranges::equal(result.strides(), origin.strides())) {
    oy_tensor_spec spec = Tensor::describe(result.sizes(), result.dtype(), result.strides());
    spec.storage_offset =
        (static_cast<char*>(result.data()) - static_cast<char*>(origin.get()->storage->base)) /
        static_cast<int64_t>(element_size(result.dtype()));
    oy_tensor* view = nullptr;
    check(host->tensor_view(origin.get(), &spec, &view));
    replacement = Tensor::adopt(view);
  }
  host->tensor_release(std::exchange(handle, replacement.release()));
}

[[noreturn, gnu::cold]] void refuse_result(const Signature& signature, PyObject* object,
                                           const std::string& wanted) {
  raise(PyExc_TypeError, "the kernel returned " + describe_type(object) + ", where " + wanted +
                             " is needed.\n  Its schema is " + signature.schema.text);
}

// Whether the one reference that we hold is the only way to its elements.
bool is_ours_alone(PyObject* object) {
  return Py_REFCNT(object) == 1 && std::string_view(Py_TYPE(object)->tp_name) == "numpy.ndarray" &&
         nb::cast<bool>(nb::handle(object).attr("flags").attr("owndata"));
}

void take_results(PyObject* returned, const Signature& signature, const oy_value* arguments,
                  oy_value* results) {
  const size_t count = signature.results.size();
  if (count == 0 && returned != Py_None) refuse_result(signature, returned, "None");
  const bool is_kept = Py_REFCNT(returned) > 1;
  PyObject* const* objects = &returned;
  nb::object items;
  if (count > 1) {
    if ((!PyTuple_Check(returned) && !PyList_Check(returned)) || nb::len(returned) != count) {
      refuse_result(signature, returned, "a tuple of " + std::to_string(count));
    }
    items = checked(PySequence_Tuple(returned));
    objects = PySequence_Fast_ITEMS(items.ptr());
  }
  for (size_t i = 0; i < count; ++i) {
    const Parameter& result = signature.results[i];
    // A kernel that keeps an array could refill it while the caller still uses the result.
    const Leeway leeway{.may_copy = !result.is_aliased,
                        .must_copy = !result.is_aliased && (is_kept || !is_ours_alone(objects[i]))};
    if (!to_value(objects[i], result.type, leeway, results[i])) {
      refuse_result(signature, objects[i], result.described->type);
    }
    for_each_tensor(results[i], [&](const oy_value& each) {
      oy_tensor*& handle = const_cast<oy_value&>(each).as_tensor;
      if (oy_tensor* origin = origin_of(*handle, signature, arguments)) {
        reveal_alias(handle, Tensor::share(origin), result.is_aliased);
      }
    });
  }
}

bool overlap(const oy_tensor& a, const oy_tensor& b) {
  if (a.storage == b.storage) return true;
  const auto starts_within = [](const oy_tensor& inner, const oy_tensor& outer) {
    const auto address = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
    return inner.data != nullptr && outer.data != nullptr &&
           address(inner.data) - address(outer.storage->base) < outer.storage->bytes;
  };
  return starts_within(a, b) || starts_within(b, a);
}

// Clones each result that shares memory with an argument or an earlier result, unless the schema
// says that it does.
void separate_results(const oy_call& call, const Signature& signature, const oy_value* arguments,
                      oy_value* results) {
  for (size_t i = 0; i < call.result_count; ++i) {
    if (signature.results[i].is_aliased) continue;
    for_each_tensor(results[i], [&](const oy_value& result) {
      bool is_shared = false;
      bool is_earlier = true;
      const auto compare = [&](const oy_value& other) {
        is_earlier &= &other != &result;
        is_shared |= is_earlier && overlap(*other.as_tensor, *result.as_tensor);
      };
      for (size_t j = 0; j < call.argument_count; ++j) for_each_tensor(arguments[j], compare);
      for (size_t j = 0; j <= i; ++j) for_each_tensor(results[j], compare);
      if (!is_shared) return;
      const oy_operator* clone = nullptr;
      check(host->operator_find(call.op->runtime, "aten::clone", &clone));
      oy_value copy{};
      run_released([&] { return host->call(clone, &result, 1, &copy, 1); });
      host->tensor_release(std::exchange(const_cast<oy_value&>(result), copy).as_tensor);
    });
  }
}

nb::object to_tuple(const oy_value* values, const std::vector<Parameter>& parameters,
                    Session& session) {
  nb::list all;
  for (size_t i = 0; i < parameters.size(); ++i) {
    all.append(to_python(values[i], &parameters[i].type, &session));
  }
  return nb::tuple(all);
}

void return_gradient(const oy_autograd_call* call, nb::handle name, nb::handle gradient) {
  const std::string argument = to_text(name);
  const Values value(1);
  if (!to_tensors(gradient.ptr(), value[0])) {
    raise(PyExc_RuntimeError, "the backward of " + std::string(call->op->name) + " gave " +
                                  describe_type(gradient.ptr()) + " for \"" + argument +
                                  "\". A gradient is a tensor, None, or a list of those.");
  }
  run_released(
      [&] { return host->autograd->return_gradient(call, argument.c_str(), value.data()); });
}

}  // namespace

Callback::Callback(Session& owner, nb::object function, Kind kind)
    : HeldObject(std::move(function)), session(owner), kind(kind) {
  live_callbacks().insert(this);
  Py_INCREF(session.object);
  ++session.callbacks;
}

void Callback::drop_all_functions() {
  std::vector<nb::object> functions;  // dropping one can run code that changes the set
  for (Callback* callback : live_callbacks()) {
    functions.push_back(nb::steal(std::exchange(callback->object, Py_NewRef(Py_None))));
  }
}

int Callback::traverse(const Session& session, visitproc visit, void* arg) {
  for (const Callback* callback : live_callbacks()) {
    if (&callback->session != &session) continue;
    Py_VISIT(callback->object);
    Py_VISIT(session.object);
  }
  return 0;
}

void Callback::release() {
  live_callbacks().erase(this);
  HeldObject::release();
  --session.callbacks;
  Py_DECREF(session.object);
}

Frame::Frame(Session& owner, const oy_call* running, bool has_tracked_argument)
    : session(owner),
      call(running),
      needs_gradient(has_tracked_argument),
      depth(innermost != nullptr ? innermost->depth + 1 : 1),
      use_(owner),
      place_(&innermost),
      outer_(std::exchange(*place_, this)) {}

const Frame* Frame::current() { return innermost; }

oy_error* call_back(Callback& callback, const std::function<void()>& body) {
  return in_python(callback, nullptr, nullptr, [&]() -> oy_error* {
    body();
    return nullptr;
  });
}

oy_error* run_kernel(const oy_call* call, const oy_value* arguments, oy_value* results) {
  Callback& callback = callback_in(call->state);
  return in_python(callback, call, arguments, [&]() -> oy_error* {
    const oy_schema* schema = nullptr;
    check(host->operator_schema(call->op, call, &schema));
    const Signature& signature = signature_for(callback, *schema);
    const KernelExports exports;  // it ends after the objects, which may hold the arrays
    Objects objects(call->argument_count + 2);
    const bool is_fallback = callback.kind == Callback::Kind::Fallback;
    if (is_fallback) objects.add(node_for(callback.session, path_of(call->op)));
    for (size_t i = 0; i < call->argument_count; ++i) {
      objects.add(to_python(arguments[i], &signature.arguments[i].type, &callback.session));
    }
    const size_t positional = signature.positional_count + (is_fallback ? 1 : 0);
    PyObject* returned = objects.add(
        call_python(callback.object, objects.data(), positional, signature.keyword_names.ptr()));
    if (returned == Py_NotImplemented) return host->declined;
    take_results(returned, signature, arguments, results);
    if (callback.kind == Callback::Kind::CustomImpl)
      separate_results(*call, signature, arguments, results);
    return nullptr;
  });
}

oy_error* run_save(const oy_autograd_call* call, const oy_value* arguments, const oy_value* results,
                   oy_saved* saved) {
  Callback& callback = callback_in(call->state);
  return in_python(callback, nullptr, nullptr, [&]() -> oy_error* {
    const Signature& signature = signature_for(callback, *call->schema);
    Objects objects(3);
    objects.add(to_tuple(arguments, signature.arguments, callback.session));
    objects.add(results_to_python(results, signature, &callback.session));
    const nb::handle parts = objects.add(call_python(callback.object, objects.data(), 2));
    to_tensors(nb::object(parts[0]).ptr(), saved->value);
    saved->extra = static_cast<Litter*>(new HeldObject(parts[1]));
    saved->destroy_extra = discard;
    return nullptr;
  });
}

oy_error* run_backward(const oy_autograd_call* call, const oy_saved* saved,
                       const oy_value* gradients) {
  Callback& callback = callback_in(call->state);
  return in_python(callback, nullptr, nullptr, [&]() -> oy_error* {
    const Signature& signature = signature_for(callback, *call->schema);
    nb::list needs_gradient;
    for (size_t i = 0; i < signature.arguments.size(); ++i) {
      needs_gradient.append(call->needs_gradient[i] != 0);
    }
    // The save_for_backward may be a plugin's, whose `extra` is not a Python object.
    auto* rest = saved->destroy_extra == discard ? static_cast<Litter*>(saved->extra) : nullptr;
    Objects objects(5);
    objects.add(needs_gradient);
    objects.add(to_python(saved->value, nullptr, &callback.session));
    objects.add(nb::borrow(rest != nullptr ? static_cast<HeldObject*>(rest)->object : Py_None));
    objects.add(to_tuple(gradients, signature.results, callback.session));
    const nb::handle by_name = objects.add(call_python(callback.object, objects.data(), 4));
    for (const auto [name, gradient] : nb::borrow<nb::dict>(by_name)) {
      return_gradient(call, name, gradient);
    }
    return nullptr;
  });
}

}  // namespace opyard::python
