#include "python/src/loans.hpp"

#include <opyard/autograd.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>

#include "python/src/errors.hpp"

namespace opyard::python {
namespace {

struct Loan;

constinit thread_local const KernelExports* innermost_exports = nullptr;

// The GIL guards it. Never destroyed, as tensors may outlive the static objects.
auto& loans = *new std::unordered_map<const oy_storage*, Loan*>;

struct Loan : Litter {
  void release() override {
    const auto found = loans.find(storage);
    if (found != loans.end() && found->second == this) loans.erase(found);
    loan_count = loans.size();
    discard(capsule);
    memorys_owner.reset();
    lenders_storage.reset();
    lender.reset();
  }

  void* capsule = nullptr;
  const oy_storage* storage = nullptr;
  nb::object lender;
  nb::object lenders_storage;        // null until it is watched
  nb::object memorys_owner;          // null until it is exported
  std::atomic<bool> is_over{false};  // until the sweep, another storage may have the same address
};

void end_loan(void* context) noexcept {
  auto* loan = static_cast<Loan*>(context);
  loan->is_over = true;
  discard(static_cast<Litter*>(loan));
}

Loan* loan_of(const oy_tensor& tensor) {
  const auto found = loans.find(tensor.storage);
  return found != loans.end() && !found->second->is_over ? found->second : nullptr;
}

nb::object call_method(nb::handle object, const char* name) {
  return call_python(nb::getattr(object, name), nullptr, 0);
}

void watch(Loan& loan) {
  if (!loan.lenders_storage.is_valid()) {
    loan.lenders_storage = call_method(loan.lender, "untyped_storage");
  }
}

void require_in_place(const Loan& loan) {
  const auto first = nb::cast<uintptr_t>(call_method(loan.lenders_storage, "data_ptr"));
  const auto bytes = nb::cast<size_t>(call_method(loan.lenders_storage, "nbytes"));
  const uintptr_t offset = reinterpret_cast<uintptr_t>(loan.storage->base) - first;
  if (offset <= bytes && loan.storage->bytes <= bytes - offset) return;
  raise(PyExc_BufferError,
        "the tensor lay in a PyTorch tensor's memory, which PyTorch has since moved, as "
        "share_memory_(), resize_() and a multiprocessing queue do. Call .clone() before that, or "
        "make the tensor afterwards.");
}

void secure(const oy_tensor& tensor) {
  Loan* loan = loan_of(tensor);
  if (loan == nullptr || loan->memorys_owner.is_valid()) return;
  PyObject* const arguments[] = {loan->lenders_storage.ptr()};
  loan->memorys_owner = call_python(helper("opyard._custody", "owner_of"), arguments, 1);
}

oy_error* check_saved_loan(void* context) {
  const WithGil gil;
  if (!gil) return host->error_new(OY_GRADIENT_FAILED, "Python is exiting.");
  try {
    Loan& loan = *static_cast<Loan*>(context);
    watch(loan);
    require_in_place(loan);
    return nullptr;
  } catch (abi::__forced_unwind&) {
    sleep_for_ever();
  } catch (...) {
    return caught_in_kernel();
  }
}

}  // namespace

Tensor wrap_loan(const oy_tensor_spec& spec, oy_memory memory, nb::handle lender) {
  auto loan = std::make_unique<Loan>();
  loan->capsule = memory.context;
  loan->lender = nb::borrow(lender);
  memory.release = end_loan;
  memory.context = loan.get();
  oy_tensor* tensor = nullptr;
  check(host->tensor_wrap(&spec, &memory, &tensor));
  host->autograd->guard_saved_memory(tensor, check_saved_loan);
  loan->storage = tensor->storage;
  loans[tensor->storage] = loan.release();
  loan_count = loans.size();
  return Tensor::adopt(tensor);
}

bool watch_loan(const oy_tensor& tensor) {
  Loan* loan = loan_of(tensor);
  if (loan != nullptr) watch(*loan);
  return loan != nullptr;
}

void require_loan(const oy_tensor& tensor) {
  if (const Loan* loan = loan_of(tensor)) require_in_place(*loan);
}

void secure_loan(const std::shared_ptr<const Tensor>& exported) {
  if (innermost_exports == nullptr) return secure(*exported->get());
  std::erase_if(innermost_exports->exports_, [](const auto& each) { return each.expired(); });
  innermost_exports->exports_.push_back(exported);
}

KernelExports::KernelExports() : outer_(std::exchange(innermost_exports, this)) {}

KernelExports::~KernelExports() {
  innermost_exports = outer_;
  for (const std::weak_ptr<const Tensor>& each : exports_) {
    try {
      if (const auto kept = each.lock()) secure_loan(kept);
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("an array that a kernel has kept");
    }
  }
}

void tell_lender_of_write(const oy_tensor& tensor) {
  const Loan* loan = loan_of(tensor);
  if (loan == nullptr) return;
  PyObject* const arguments[] = {loan->lender.ptr()};
  call_python(helper("torch.autograd.graph", "increment_version"), arguments, 1);
}

}  // namespace opyard::python
