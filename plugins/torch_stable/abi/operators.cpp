// The functions through which a library calls operators.
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "torch_stable/abi/functions.hpp"
#include "torch_stable/abi/missing_operators.hpp"
#include "torch_stable/abi/tensors.hpp"
#include "torch_stable/calls/enums.hpp"

namespace opyard::torch_stable {
namespace {

void call_dispatcher(const char* name, const char* overload, Slot* stack) {
  const bool has_overload = overload != nullptr && *overload != '\0';
  const std::string full_name = has_overload ? std::string(name) + '.' + overload : name;
  Scope::with([&](Scope& scope) {
    const oy_operator* op = nullptr;
    try {
      op = scope.runtime().op(full_name).get();
    } catch (const Error&) {
      if (call_missing_operator(full_name, stack)) return;
      throw;
    }
    const oy_schema& schema = Operator(op).schema();
    OwnedValues arguments = take_slots(arguments_of(schema), stack, false);
    OwnedValues results = scope.call_back([&] {
      OwnedValues made(schema.result_count);
      check(host().call(op, arguments.get().data(), schema.argument_count, made.get().data(),
                        schema.result_count));
      return made;
    });
    write_slots(results_of(schema), results.get().data(), stack);
  });
}

// The last arguments of a factory, each of which may be null.
struct FactoryOptions {
  template <class... Args>
  TensorHandle call(const char* name, const Args&... args) const {
    using std::nullopt;
    using std::optional;
    return new Tensor(
        call_aten(name, args..., dtype ? optional(dtype_from_torch(*dtype)) : nullopt,
                  layout ? optional(Layout{*layout}) : nullopt,
                  device_type ? optional(from_torch({*device_type, device_index})) : nullopt,
                  pins_memory ? optional(*pins_memory != 0) : nullopt));
  }

  const int32_t* dtype;
  const int32_t* layout;
  const int32_t* device_type;
  int32_t device_index;
  const int32_t* pins_memory;
};

void add_aten_factories(Functions& functions) {
  using Option = const int32_t*;
  functions.add("aoti_torch_aten_full", [](const int64_t* sizes, int64_t ndim, double value,
                                           Option dtype, Option layout, Option type, int32_t index,
                                           Option pins, TensorHandle* out) {
    *out =
        FactoryOptions{dtype, layout, type, index, pins}.call("full", ints_at(sizes, ndim), value);
  });
  functions.add("aoti_torch_aten_new_empty",
                [](TensorHandle self, const int64_t* sizes, int64_t ndim, Option dtype,
                   Option layout, Option type, int32_t index, Option pins, TensorHandle* out) {
                  *out = FactoryOptions{dtype, layout, type, index, pins}.call(
                      "new_empty", tensor_in(self), ints_at(sizes, ndim));
                });
  functions.add("aoti_torch_aten_new_zeros",
                [](TensorHandle self, const int64_t* sizes, int64_t ndim, Option dtype,
                   Option layout, Option type, int32_t index, Option pins, TensorHandle* out) {
                  *out = FactoryOptions{dtype, layout, type, index, pins}.call(
                      "new_zeros", tensor_in(self), ints_at(sizes, ndim));
                });
}

// A slot cannot hold a Scalar, so the operators that take one have functions of their own.
void add_aten_operators(Functions& functions) {
  functions.add("aoti_torch_aten_amax", [](TensorHandle self, const int64_t* dims, int64_t count,
                                           int32_t keeps, TensorHandle* out) {
    *out = new Tensor(call_aten("amax", tensor_in(self), ints_at(dims, count), keeps != 0));
  });
  functions.add("aoti_torch_aten_fill__Scalar", [](TensorHandle self, double value) {
    call_aten("fill_.Scalar", tensor_in(self), value);
  });
  functions.add("aoti_torch_aten_narrow", [](TensorHandle self, int64_t dim, int64_t start,
                                             int64_t length, TensorHandle* out) {
    *out = new Tensor(call_aten("narrow", tensor_in(self), dim, start, length));
  });
  functions.add("aoti_torch_aten_pad", [](TensorHandle self, const int64_t* pad, int64_t count,
                                          const char* mode, const double* value,
                                          TensorHandle* out) {
    *out = new Tensor(call_aten("pad", tensor_in(self), ints_at(pad, count), std::string_view(mode),
                                value != nullptr ? std::optional(*value) : std::nullopt));
  });
  functions.add("aoti_torch_aten_subtract_Tensor", [](TensorHandle self, TensorHandle other,
                                                      double alpha, TensorHandle* out) {
    *out = new Tensor(call_aten("subtract.Tensor", tensor_in(self), tensor_in(other), alpha));
  });
}

void add_copies(Functions& functions) {
  functions.add("aoti_torch_clone", [](TensorHandle self, TensorHandle* out) {
    *out = new Tensor(call_aten("clone", tensor_in(self)));
  });
  functions.add("aoti_torch_copy_", [](TensorHandle to, TensorHandle from, int32_t may_return) {
    call_aten("copy_", tensor_in(to), tensor_in(from), may_return != 0);
  });
  functions.add("aoti_torch_tensor_copy_", [](TensorHandle from, TensorHandle to) {
    call_aten("copy_", tensor_in(to), tensor_in(from));
  });
  functions.add("aoti_torch_zero_", [](TensorHandle self) { call_aten("zero_", tensor_in(self)); });
}

}  // namespace

void add_operators(Functions& functions) {
  functions.add("aoti_torch_call_dispatcher",
                [](const char* name, const char* overload, Slot* stack) {
                  call_dispatcher(name, overload, stack);
                });
  // Up to PyTorch 2.14, the slots mean the same whichever version a library was built with.
  functions.add("torch_call_dispatcher",
                [](const char* name, const char* overload, Slot* stack, uint64_t /*version*/) {
                  call_dispatcher(name, overload, stack);
                });
  add_aten_factories(functions);
  add_aten_operators(functions);
  add_copies(functions);
}

}  // namespace opyard::torch_stable
