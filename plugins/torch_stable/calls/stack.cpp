#include "torch_stable/calls/stack.hpp"

#include <algorithm>
#include <bit>
#include <exception>
#include <memory>
#include <string_view>
#include <utility>

#include "common/fail.hpp"
#include "torch_stable/calls/enums.hpp"
#include "torch_stable/calls/scope.hpp"

namespace opyard::torch_stable {
namespace {

// A type as a schema prints it, such as "SymInt[2]?".
struct SlotType {
  bool is_optional() const { return text.ends_with('?'); }
  bool is_list() const { return text.ends_with(']'); }
  bool is_int() const { return text == "int" || text == "SymInt"; }
  SlotType inner() const {
    return {text.substr(0, is_optional() ? text.size() - 1 : text.rfind('['))};
  }

  std::string_view text;
};

[[noreturn]] void refuse_type(SlotType type) {
  common::fail(OY_NOT_IMPLEMENTED,
               "PyTorch's stable ABI cannot pass a value of the type {}. Use a tensor, a float or "
               "an int in its place.",
               type.text);
}

template <class T>
std::unique_ptr<T> take_pointer(Slot slot) {
  if (slot == 0) common::fail(OY_INVALID_ARGUMENT, "the library passed a null handle.");
  return std::unique_ptr<T>(std::bit_cast<T*>(slot));
}

template <class T>
Slot point_to(T&& value) {
  return std::bit_cast<Slot>(new T(std::forward<T>(value)));
}

oy_value owned_copy(const oy_value& value) {
  oy_value copy{};
  check(host().value_copy(&value, &copy));
  return copy;
}

class SlotReader {
 public:
  explicit SlotReader(bool reads_results) : reads_results_(reads_results) {}

  template <class TypeAt>
  OwnedValues take_all(std::span<const Slot> slots, const TypeAt& type_at) const {
    OwnedValues values(slots.size());
    std::exception_ptr first_error;
    for (size_t i = 0; i < slots.size(); ++i) {
      try {
        values.get()[i] = take(type_at(i), slots[i]);
      } catch (...) {
        if (!first_error) first_error = std::current_exception();
      }
    }
    if (first_error) std::rethrow_exception(first_error);
    return values;
  }

 private:
  oy_value take(SlotType type, Slot slot) const {
    if (type.is_optional()) return take_optional(type.inner(), slot);
    if (type.is_list()) return take_list(type.inner(), *take_pointer<std::vector<Slot>>(slot));
    if (type.text == "Tensor") return take_tensor(std::move(*take_pointer<Tensor>(slot)));
    if (type.text == "Generator") return owned_copy(take_pointer<Generator>(slot)->value());
    if (type.text != "str") return read_number(type, slot);
    const auto text = take_pointer<std::string>(slot);
    return owned_copy(oy_value_string(text->data(), static_cast<uint32_t>(text->size())));
  }

  oy_value take_optional(SlotType inner, Slot slot) const {
    if (slot == 0) return oy_value_none();
    const Slot content = *take_pointer<Slot>(slot);
    if (inner.text != "Tensor") return take(inner, content);
    const auto tensor = take_pointer<Tensor>(content);
    return tensor->defined() ? oy_value_tensor(tensor->release()) : oy_value_none();
  }

  oy_value take_list(SlotType item, const std::vector<Slot>& slots) const {
    const auto count = static_cast<uint32_t>(slots.size());
    if (item.is_int()) {
      return owned_copy(oy_value_ints(reinterpret_cast<const int64_t*>(slots.data()), count));
    }
    OwnedValues items = take_all(slots, [&](size_t /*index*/) { return item; });
    return owned_copy(oy_value_list(items.get().data(), count));
  }

  // opyard has no undefined tensors. As with its own operators, such a result is an empty one.
  oy_value take_tensor(Tensor tensor) const {
    if (tensor.defined()) return oy_value_tensor(tensor.release());
    if (reads_results_) return oy_value_tensor(empty(&host(), {0}, DType::Float32).release());
    common::fail(OY_INVALID_ARGUMENT, "the library passed an undefined tensor.");
  }

  static oy_value read_number(SlotType type, Slot slot) {
    const auto low = static_cast<int32_t>(slot);
    if (type.is_int()) return oy_value_int(static_cast<int64_t>(slot));
    if (type.text == "float") return oy_value_float(std::bit_cast<double>(slot));
    if (type.text == "bool" || type.text == "SymBool") {
      return oy_value_bool(static_cast<uint8_t>(slot));
    }
    if (type.text == "ScalarType") return oy_value_dtype(to_c(dtype_from_torch(low)));
    if (type.text == "Layout") return oy_value_tagged(OY_TAG_LAYOUT, low);
    if (type.text == "MemoryFormat") return oy_value_tagged(OY_TAG_MEMORY_FORMAT, low);
    if (type.text != "Device") refuse_type(type);
    return oy_value_device(to_c(from_torch({static_cast<int32_t>(slot >> 32U), low})));
  }

  bool reads_results_;
};

Slot write_slot(SlotType type, const oy_value& value);

template <class TypeAt>
void write_all(std::span<const oy_value> values, Slot* slots, const TypeAt& type_at) {
  size_t written = 0;
  try {
    for (; written < values.size(); ++written) {
      slots[written] = write_slot(type_at(written), values[written]);
    }
  } catch (...) {
    SlotReader(false).take_all({slots, written}, type_at);
    throw;
  }
}

Slot write_list(SlotType item, const oy_value& list) {
  auto slots = std::make_unique<std::vector<Slot>>(list.count);
  if (list.tag == OY_TAG_INT_LIST) {
    std::copy_n(list.as_ints, list.count, slots->begin());
  } else {
    write_all({list.as_list, list.count}, slots->data(), [&](size_t /*index*/) { return item; });
  }
  return std::bit_cast<Slot>(slots.release());
}

Slot write_slot(SlotType type, const oy_value& value) {
  if (type.is_optional()) {
    if (value.tag == OY_TAG_NONE) return 0;
    auto content = std::make_unique<Slot>();
    *content = write_slot(type.inner(), value);
    return std::bit_cast<Slot>(content.release());
  }
  // A slot has no tag, so it could not tell an int from a float, or the length of a tuple.
  if (type.text == "Scalar" || type.text.ends_with(')')) refuse_type(type);
  switch (value.tag) {
    case OY_TAG_BOOL:
    case OY_TAG_INT:
    case OY_TAG_LAYOUT:
    case OY_TAG_MEMORY_FORMAT:
      return static_cast<Slot>(value.as_int);
    case OY_TAG_FLOAT:
      return std::bit_cast<Slot>(value.as_float);
    case OY_TAG_DTYPE:
      return static_cast<Slot>(to_torch(from_c(value.as_dtype)));
    case OY_TAG_DEVICE: {
      const TorchDevice device = to_torch(from_c(value.as_device));
      return static_cast<Slot>(device.type) << 32U | static_cast<uint32_t>(device.index);
    }
    case OY_TAG_TENSOR:
      return point_to(Tensor::share(value.as_tensor));
    case OY_TAG_STRING:
      return point_to(std::string(std::string_view(value.as_string, value.count)));
    case OY_TAG_GENERATOR:
      return point_to(Generator(value));
    case OY_TAG_INT_LIST:
    case OY_TAG_LIST:
      return write_list(type.inner(), value);
    default:
      refuse_type(type);
  }
}

}  // namespace

void delete_tensor_handle(TensorHandle handle) {
  const std::unique_ptr<Tensor> tensor(handle);
  if (tensor == nullptr || !tensor->defined() || tensor->device().type != OY_DEVICE_CUDA) return;
  if (Scope* scope = Scope::current()) scope->gpu().keep_until_passed(std::move(*tensor));
}

OwnedValues::~OwnedValues() {
  for (oy_value& value : values_) host().value_release(&value);
}

void OwnedValues::release_into(oy_value* out) && {
  std::ranges::copy(values_, out);
  values_.clear();
}

void write_slots(Parameters parameters, const oy_value* values, Slot* slots) {
  write_all({values, parameters.size()}, slots,
            [&](size_t index) { return SlotType{parameters[index]->type}; });
}

OwnedValues take_slots(Parameters parameters, const Slot* slots, bool are_results) {
  return SlotReader(are_results).take_all({slots, parameters.size()}, [&](size_t index) {
    return SlotType{parameters[index]->type};
  });
}

}  // namespace opyard::torch_stable
