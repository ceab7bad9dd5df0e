#include "python/src/custody.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "python/src/errors.hpp"

namespace opyard::python {
namespace {

class Custody;

// A storage and its address. The GIL guards the map, which tensors may need after main() returns.
using Whereabouts = std::pair<PyObject*, uintptr_t>;
auto& custodies = *new std::map<Whereabouts, std::weak_ptr<Custody>>;

Whereabouts whereabouts_of(nb::handle storage) {
  return {storage.ptr(), nb::cast<uintptr_t>(storage.attr("data_ptr")())};
}

class Custody {
 public:
  explicit Custody(nb::handle storage)
      : where_(whereabouts_of(storage)), storage_(nb::borrow(storage)) {
    const nb::object point_to = helper("torch._C", "_construct_storage_from_data_pointer");
    owner_ = point_to(where_.second, storage.attr("device"), storage.attr("nbytes")());
    change_owners();
  }
  Custody(const Custody&) = delete;
  Custody& operator=(const Custody&) = delete;
  ~Custody() {
    custodies.erase(where_);
    try {
      if (whereabouts_of(storage_) == where_) change_owners();
    } catch (const std::exception&) {
      owner_.release();  // a leak, since the storage may still point to the memory
    }
  }

 private:
  // Both have the same address, so a thread that is reading the tensor notices nothing.
  void change_owners() { storage_.attr("_swap_data_ptr_")(owner_); }

  Whereabouts where_;
  nb::object storage_;
  nb::object owner_;
};

struct Export : Litter {
  void release() override {
    view = {};
    custody.reset();
  }

  Tensor view;
  std::shared_ptr<Custody> custody;
};

std::shared_ptr<Custody> custody_of(nb::handle storage) {
  if (!nb::hasattr(storage, "_swap_data_ptr_")) {
    raise(PyExc_BufferError,
          "the tensor lies in a PyTorch tensor's memory, which this version of PyTorch could free "
          "under an array. Export its .clone(), or upgrade PyTorch.");
  }
  const Whereabouts where = whereabouts_of(storage);
  if (const auto found = custodies.find(where); found != custodies.end()) {
    return found->second.lock();
  }
  auto custody = std::make_shared<Custody>(storage);
  custodies[where] = custody;
  return custody;
}

}  // namespace

Tensor in_custody(Tensor view, nb::handle storage) {
  // Shared memory stays where it is, and PyTorch knows it for such only while it is the owner.
  if (nb::cast<bool>(storage.attr("is_shared")())) return view;
  auto held = std::make_unique<Export>();
  held->custody = custody_of(storage);
  held->view = std::move(view);

  const oy_tensor& tensor = *held->view.get();
  oy_tensor_spec spec =
      Tensor::describe(held->view.sizes(), held->view.dtype(), held->view.strides());
  spec.storage_offset = tensor.storage_offset;
  spec.flags = tensor.flags & OY_TENSOR_READ_ONLY;
  const oy_memory memory{sizeof memory, tensor.storage->base, tensor.storage->bytes, discard,
                         static_cast<Litter*>(held.get())};
  oy_tensor* wrapped = nullptr;
  check(host->tensor_wrap(&spec, &memory, &wrapped));
  static_cast<void>(held.release());  // NOLINT(bugprone-unused-return-value): the tensor has it
  return Tensor::adopt(wrapped);
}

}  // namespace opyard::python
