// Python objects as oy_values, and back.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

#include "python/src/signature.hpp"

namespace opyard::python {

class Session;
class WrittenArrays;

// A short array that lies on the stack if it can. Its items are not initialised.
template <class T>
class Buffer {
 public:
  explicit Buffer(size_t size) {
    if (size > kLocal) [[unlikely]] {
      data_ = new T[size];
    }
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() {
    if (data_ != local_.data()) delete[] data_;
  }

  T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  static constexpr size_t kLocal = 8;

  std::array<T, kLocal> local_;
  T* data_ = local_.data();
};

// Owned values, which start unset.
class Values : public Buffer<oy_value> {
 public:
  explicit Values(size_t size) : Buffer(size), size_(size) {
    for (oy_value& value : all()) value.tag = OY_TAG_UNSET;
  }
  ~Values() {
    for (oy_value& value : all()) {
      if (value.tag >= OY_TAG_TENSOR) host->value_release(&value);
    }
  }

  std::span<oy_value> all() const { return {data(), size_}; }

 private:
  size_t size_;
};

// An argument that the call writes to, and where to list the arrays in it.
struct Destination {
  const char* argument;
  WrittenArrays& arrays;
};

struct Leeway {
  // Whether an int serves for a float, a bool or an int[2], a bool for an int, and a name for a
  // dtype. Choosing an overload first does without.
  bool is_lenient = true;
  bool numbers_as_tensors = false;
  bool may_copy = true;    // an array that no tensor can lie over, such as a reversed one
  bool must_copy = false;  // every array
  const Destination* destination = nullptr;
};

// Gives an owned value, or false if the object is of another type. Throws if it is of the right
// type but cannot be held, such as an int of 100 bits.
bool to_value(PyObject* object, const Type& type, Leeway leeway, oy_value& out);

// The same for None, an array, or a list of those.
bool to_tensors(PyObject* object, oy_value& out);

// Borrows the value. Without a type, a tuple becomes a list.
nb::object to_python(const oy_value& value, const Type* type, Session* session);

// None, the only value, or a tuple, as a function returns them.
nb::object results_to_python(const oy_value* values, const Signature& signature, Session* session);

// For errors: "str", "a list of float and int".
std::string describe_type(PyObject* object);

template <class Visit>
void for_each_tensor(const oy_value& value, const Visit& visit) {
  if (value.tag == OY_TAG_TENSOR) visit(value);
  if (value.tag != OY_TAG_LIST) return;
  for (const oy_value& item : std::span(value.as_list, value.count)) for_each_tensor(item, visit);
}

}  // namespace opyard::python
