#include "python/src/call.hpp"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "python/src/tensor.hpp"
#include "python/src/values.hpp"
#include "python/src/written_arrays.hpp"

namespace opyard::python {
namespace {

// Up to this many elements, even their outer product takes only microseconds.
constexpr uint64_t kTinyWork = 512;

struct Mismatch {
  enum class Reason { None, TooMany, UnknownKeyword, Twice, Missing, WrongType };

  Reason reason = Reason::None;
  size_t index = 0;            // of the parameter
  PyObject* object = nullptr;  // the argument, or the keyword
};

size_t position_of(const Signature& signature, PyObject* keyword) {
  const std::vector<Parameter>& parameters = signature.arguments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].name.ptr() == keyword) return i;
  }
  size_t i = 0;
  while (i < parameters.size() && PyUnicode_Compare(parameters[i].name.ptr(), keyword) != 0) ++i;
  return i;
}

// One call's arguments in schema order. Those that it did not have to convert are borrowed.
class Arguments {
 public:
  explicit Arguments(const Signature& signature)
      : signature_(signature),
        count_(signature.schema.argument_count),
        values_(count_),
        owned_(count_) {}
  Arguments(const Arguments&) = delete;
  ~Arguments() {
    if (owned_count_ == 0) return;
    for (size_t i = 0; i < owned_count_; ++i) host->value_release(owned_[i]);
    sweep();
  }

  const oy_value* data() const { return values_.data(); }
  std::span<const oy_value> all() const { return {data(), count_}; }
  const Mismatch& mismatch() const { return mismatch_; }
  const WrittenArrays& written() const { return written_; }

  [[gnu::always_inline]] bool bind(const Given& given, bool is_lenient) {
    using enum Mismatch::Reason;
    const size_t positional = given.positional_count;
    if (positional > signature_.positional_count) return refuse({TooMany});
    for (size_t i = 0; i < positional; ++i) {
      if (!take(i, given.values[i], is_lenient)) return false;
    }
    if (given.keyword_names != nullptr) return bind_keywords(given, is_lenient);
    for (size_t i = positional; i < count_; ++i) {
      if (!take_default(i)) return false;
    }
    return true;
  }

 private:
  bool refuse(const Mismatch& mismatch) {
    mismatch_ = mismatch;
    sweep();  // what a list had imported before the item that did not fit
    return false;
  }

  [[gnu::always_inline]] bool take(size_t index, PyObject* object, bool is_lenient) {
    if (is_tensor(object) && !as_tensor(object).is_borrower &&
        signature_.arguments[index].type.kind == Kind::Tensor) [[likely]] {
      values_[index] = oy_value_tensor(handle_of(object));
      return true;
    }
    return convert(index, object, is_lenient);
  }

  bool take_default(size_t index) {
    const oy_value* value = signature_.schema.arguments[index]->default_value;
    if (value == nullptr) return refuse({Mismatch::Reason::Missing, index});
    values_[index] = *value;
    return true;
  }

  bool convert(size_t index, PyObject* object, bool is_lenient) {
    const Parameter& parameter = signature_.arguments[index];
    const bool is_written = (parameter.described->flags & OY_PARAMETER_WRITTEN) != 0;
    const Destination destination{parameter.described->name, written_};
    const Leeway leeway{is_lenient, signature_.takes_numbers_as_tensors && !is_written,
                        !parameter.is_aliased, false, is_written ? &destination : nullptr};
    try {
      if (!to_value(object, parameter.type, leeway, values_[index])) {
        return refuse({Mismatch::Reason::WrongType, index, object});
      }
    } catch (const nb::python_error& error) {
      error.value().attr("add_note")(to_str(std::string("in argument \"") +
                                            parameter.described->name + "\" of " +
                                            signature_.schema.text));
      throw;
    }
    if (values_[index].tag >= OY_TAG_TENSOR) owned_[owned_count_++] = &values_[index];
    return true;
  }

  bool bind_keywords(const Given& given, bool is_lenient) {
    using enum Mismatch::Reason;
    for (size_t i = given.positional_count; i < count_; ++i) values_[i].tag = OY_TAG_UNSET;
    PyObject* const* value = given.values + given.positional_count;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(given.keyword_names); ++i) {
      PyObject* keyword = PyTuple_GET_ITEM(given.keyword_names, i);
      const size_t index = position_of(signature_, keyword);
      if (index == count_) return refuse({UnknownKeyword, 0, keyword});
      if (values_[index].tag != OY_TAG_UNSET) return refuse({Twice, index});
      if (!take(index, value[i], is_lenient)) return false;
    }
    for (size_t i = given.positional_count; i < count_; ++i) {
      if (values_[i].tag == OY_TAG_UNSET && !take_default(i)) return false;
    }
    return true;
  }

  const Signature& signature_;
  size_t count_;
  Buffer<oy_value> values_;
  Buffer<oy_value*> owned_;
  size_t owned_count_ = 0;
  Mismatch mismatch_;
  WrittenArrays written_;
};

// How many elements a value stands for, up to just above kTinyWork.
uint64_t work_in(const oy_value& value) {
  constexpr uint64_t kMuch = kTinyWork + 1;
  if (value.tag == OY_TAG_TENSOR) [[likely]] {
    const oy_tensor& tensor = *value.as_tensor;
    // An empty operand bounds nothing: [n, 0] times [0, n] has n * n elements.
    const bool is_bounded = tensor.device.type == OY_DEVICE_CPU && tensor.numel > 0;
    return is_bounded ? std::min<uint64_t>(tensor.numel, kMuch) : kMuch;
  }
  if (value.tag != OY_TAG_INT_LIST) {
    return value.tag == OY_TAG_LIST || value.tag == OY_TAG_DEVICE ? kMuch : 0;
  }
  uint64_t product = 1;
  for (const int64_t size : std::span(value.as_ints, value.count)) {
    product = std::min(product * std::clamp<int64_t>(size, 1, kMuch), kMuch);
  }
  return product;
}

// Any kernel might wait for a thread that runs a Python kernel. Without those, the time of an aten
// operator follows from its arguments, and any other keeps the GIL only if no thread could want it.
bool may_keep_gil(const Session& session, const Signature& signature,
                  std::span<const oy_value> arguments) {
  if (arguments.empty() || arguments[0].tag != OY_TAG_TENSOR) return false;
  uint64_t work = 0;
  for (const oy_value& argument : arguments) work += work_in(argument);
  if (work > kTinyWork || session.callbacks != 0) return false;
  if (signature.is_aten) return true;
  const PyThreadState* thread = PyThreadState_Get();
  return thread->prev == nullptr && thread->next == nullptr;
}

// `x.copy_(y) is x`, as in PyTorch.
PyObject* argument_that_is(const oy_tensor* result, const Given& given) {
  const size_t keywords =
      given.keyword_names != nullptr ? PyTuple_GET_SIZE(given.keyword_names) : 0;
  for (PyObject* argument : std::span(given.values, given.positional_count + keywords)) {
    if (is_tensor(argument) && handle_of(argument) == result) return argument;
  }
  return nullptr;
}

// `running` is the call to go on with, or null for a new one.
[[gnu::always_inline]] inline nb::object run(Session& session, const Overload& overload,
                                             const Arguments& arguments, const Given& given,
                                             const oy_call* running) {
  const Signature& signature = *overload.signature;
  const size_t result_count = signature.schema.result_count;
  const Values results(result_count);
  const auto enter = [&] {
    if (running != nullptr) return host->redispatch(running, arguments.data(), results.data());
    return host->call(overload.op, arguments.data(), arguments.all().size(), results.data(),
                      result_count);
  };
  if (may_keep_gil(session, signature, arguments.all())) {
    const Errand errand;
    errand.finish(enter());
  } else {
    run_released(enter);
  }
  if (!arguments.written().is_empty()) [[unlikely]] {
    arguments.written().tell_lenders();
    arguments.written().require_complete();
  }
  if (result_count == 0) return nb::none();
  if (result_count > 1 || results[0].tag != OY_TAG_TENSOR) {
    return results_to_python(results.data(), signature, &session);
  }
  if (signature.returns_aliases) {
    if (PyObject* same = argument_that_is(results[0].as_tensor, given)) return nb::borrow(same);
  }
  results[0].tag = OY_TAG_UNSET;
  return tensor_to_python(Tensor::adopt(results[0].as_tensor), &session);
}

std::string describe(const Mismatch& mismatch, const Signature& signature, const Given& given) {
  using enum Mismatch::Reason;
  const auto quoted = [](const char* text) { return '"' + std::string(text) + '"'; };
  if (mismatch.reason == None) return "the arguments changed while they were read.";
  if (mismatch.reason == TooMany) {
    std::string text = "it takes " + std::to_string(signature.positional_count) +
                       " arguments by position, but was given " +
                       std::to_string(given.positional_count) + '.';
    if (!signature.keyword_names.is_valid()) return text;
    return text + " Give " + quoted(signature.schema.arguments[signature.positional_count]->name) +
           " by name.";
  }
  if (mismatch.reason == UnknownKeyword) {
    nb::list names;
    for (const Parameter& parameter : signature.arguments) names.append(parameter.name);
    const std::string keyword = to_text(mismatch.object);
    return "it has no argument " + quoted(keyword.c_str()) + '.' +
           to_text(helper("opyard._names", "did_you_mean")(keyword, names));
  }
  const oy_parameter& parameter = *signature.schema.arguments[mismatch.index];
  const std::string subject = "argument " + quoted(parameter.name);
  if (mismatch.reason != WrongType) {
    return subject + (mismatch.reason == Twice ? " is given twice." : " is missing.");
  }
  return subject + " must be of type " + parameter.type + ", but it is " +
         describe_type(mismatch.object) + '.';
}

[[noreturn, gnu::cold]] void refuse(const std::string& name, std::vector<Overload> overloads,
                                    const Given& given) {
  std::string text = overloads.size() == 1 ? "cannot call " + std::string(overloads[0].op->name)
                                           : "the arguments fit no overload of " + name;
  text += ':';
  for (const Overload& overload : overloads) {
    Arguments arguments(*overload.signature);
    arguments.bind(given, true);
    const std::string why = describe(arguments.mismatch(), *overload.signature, given);
    const char* schema = overload.signature->schema.text;
    if (overloads.size() == 1) {
      text.append(" ").append(why).append("\n  Its schema is ").append(schema);
    } else {
      text.append("\n  ").append(schema).append("\n    ").append(why);
    }
  }
  raise(PyExc_TypeError, text);
}

[[gnu::cold]] void renew(Session& session, Name& name) {
  session.refresh(name);
  if (name.exists) return;
  const oy_operator* op = nullptr;  // only the error is wanted, with its advice
  check(host->operator_find(session.runtime(), name.path.c_str(), &op));
}

}  // namespace

nb::object try_call(Session& session, Name& name, const Given& given) {
  const InUse use(session);
  if (!session.is_current(name) || !name.exists) [[unlikely]] {
    renew(session, name);
  }
  // Of several overloads, one that fits exactly is better than one that needs leeway.
  for (bool is_lenient = name.overloads.size() == 1;; is_lenient = true) {
    // Converting can run Python code, which may change the list.
    for (size_t i = 0; i < name.overloads.size(); ++i) {  // NOLINT(modernize-loop-convert)
      const Overload overload = name.overloads[i];
      Arguments arguments(*overload.signature);
      if (arguments.bind(given, is_lenient))
        return run(session, overload, arguments, given, nullptr);
    }
    if (is_lenient) return {};
  }
}

nb::object call(Session& session, Name& name, const Given& given) {
  nb::object result = try_call(session, name, given);
  if (result.is_valid()) [[likely]] {
    return result;
  }
  // A plugin may have defined an overload since they were listed.
  const InUse use(session);
  renew(session, name);
  result = try_call(session, name, given);
  if (!result.is_valid()) refuse(name.path, name.overloads, given);
  return result;
}

nb::object redispatch(Session& session, const oy_call& running, const Given& given) {
  const oy_schema* schema = nullptr;
  check(host->operator_schema(running.op, &running, &schema));
  const Overload overload{running.op, &session.signature_of(*schema)};
  Arguments arguments(*overload.signature);
  if (!arguments.bind(given, true)) refuse(running.op->name, {overload}, given);
  return run(session, overload, arguments, given, &running);
}

}  // namespace opyard::python
