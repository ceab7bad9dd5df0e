// CPU copies of a call's device tensors. Storages are copied, not tensors, so arguments that alias
// each other on the device do so on the CPU too, and a view of a copy maps back to a real view.
#pragma once

#include <opyard/plugin.h>

#include <map>
#include <memory>
#include <opyard/cxx/tensor.hpp>
#include <set>
#include <span>

#include "core/schema/schema.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

class Mirror {
 public:
  // Of a storage that the operator only reads, it copies just the part that the tensors span.
  Mirror(const Schema& schema, std::span<const oy_value> arguments);

  // A CPU tensor stands for itself.
  Tensor on_cpu(oy_tensor* argument) const;

  void write_back(oy_tensor* written);

  // The argument or the view that a result is, or else a copy of it on `device`.
  Tensor result_on(oy_device device, const std::shared_ptr<const DeviceSlot>& slot,
                   oy_tensor* result);

 private:
  // The bytes from `first` on of a device's storage, and their copy.
  struct Window {
    const oy_tensor* tensor;  // any over that storage
    Tensor on_cpu;
    size_t first = 0;
    size_t end = 0;
  };

  struct Twin {
    Tensor on_cpu;
    const Window* window;
  };

  void widen_window(const oy_tensor* tensor, bool whole);
  void add_twin(oy_tensor* tensor);

  std::map<const oy_storage*, Window> windows_;  // by the device's storage
  std::map<oy_tensor*, Twin> twins_;
  std::set<const oy_storage*> already_on_cpu_;  // of arguments; a view of one must stay a view
  std::map<const oy_storage*, Tensor> moved_;   // by the CPU storage of a result
};

}  // namespace opyard::core
