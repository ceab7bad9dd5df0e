// Fake tensors and data-dependent sizes in C++: the header-only API over <opyard/abstract.h>.
//
//   const FakeMode mode(runtime);
//   const Tensor x = mode.empty({4, 5}, DType::Float32, runtime.device("cuda"));
//   to_string(runtime.op("aten::nonzero")(x).sym_sizes());  // "[u0, 2]"
#pragma once

#include <opyard/abstract.h>

#include <opyard/plugin.hpp>
#include <string>
#include <utility>

namespace opyard {

// Which shape environment a FakeMode has.
enum class Shapes : uint32_t {
  Fixed = OY_SHAPES_FIXED,                   // none
  Symbolic = OY_SHAPES_SYMBOLIC,             // one that forbids data-dependent sizes
  DataDependent = OY_SHAPES_DATA_DEPENDENT,  // one that allows them
};

// Makes fake tensors, and owns their symbols. Copies share one mode, and so do its tensors.
class FakeMode {
 public:
  explicit FakeMode(const RuntimeRef& runtime, Shapes shapes = Shapes::DataDependent) {
    check(runtime.host()->abstract->mode_new(runtime.get(), static_cast<uint32_t>(shapes), &mode_));
  }
  // Takes a reference of its own.
  explicit FakeMode(oy_fake_mode* mode) noexcept : mode_(mode) { table().mode_retain(mode); }
  FakeMode(const FakeMode& other) noexcept : FakeMode(other.mode_) {}
  FakeMode& operator=(FakeMode other) noexcept {
    std::swap(mode_, other.mode_);
    return *this;
  }
  ~FakeMode() { table().mode_release(mode_); }

  // A size of the caller's choosing, for inputs. The bounds are inclusive.
  SymInt symbol(const std::string& name, int64_t min = 0, int64_t max = OY_UNBOUNDED) const {
    oy_sym_int size = 0;
    check(table().symbol_new(mode_, name.c_str(), min, max, &size));
    return SymInt::from_c(size);
  }

  Tensor empty(Sizes sizes, DType dtype, Device device = Device::cpu(), Sizes strides = {}) const {
    oy_tensor_spec spec = Tensor::describe(sizes, dtype, strides);
    spec.device = to_c(device);
    spec.fake_mode = mode_;
    return Tensor::create(mode_->host, spec);
  }

  // A fake tensor with the sizes, strides, dtype and device of any other.
  Tensor from(const Tensor& like) const {
    return empty(like.sym_sizes(), like.dtype(), like.device(), like.sym_strides());
  }

  class Scope;
  // Until the result goes out of scope, all of this thread's calls are fake, factories too.
  Scope enter() const;

  oy_fake_mode* get() const noexcept { return mode_; }

 private:
  const oy_abstract_api& table() const noexcept { return *mode_->host->abstract; }

  oy_fake_mode* mode_ = nullptr;
};

class [[nodiscard]] FakeMode::Scope {
 public:
  explicit Scope(const FakeMode& mode) : mode_(mode) { check(swap(mode.get(), &before_)); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { mode_.get()->host->error_free(swap(before_, nullptr)); }

 private:
  oy_error* swap(oy_fake_mode* after, oy_fake_mode** before) const noexcept {
    return mode_.table().mode_swap(mode_.get()->runtime, after, before);
  }

  FakeMode mode_;
  oy_fake_mode* before_ = nullptr;
};

inline FakeMode::Scope FakeMode::enter() const { return Scope(*this); }

// What an abstract impl can ask for, as a view of its call. It is false in any other kernel.
class AbstractContext {
 public:
  explicit AbstractContext(const Call& call) : call_(call.get()) {
    check(call_->host->abstract->context(call_, &mode_));
  }

  explicit operator bool() const noexcept { return mode_ != nullptr; }

  // A size that only the data could tell. The bounds are inclusive, and must be plain numbers.
  SymInt new_dynamic_size(SymInt min = 0, SymInt max = OY_UNBOUNDED) const {
    oy_sym_int size = 0;
    check(call_->host->abstract->new_dynamic_size(call_, min.get(), max.get(), &size));
    return SymInt::from_c(size);
  }

 private:
  const oy_call* call_;
  oy_fake_mode* mode_ = nullptr;
};

// Throws for plain meta tensors, which can have no data-dependent size.
inline AbstractContext get_ctx(const Call& call) { return AbstractContext(call); }

}  // namespace opyard
