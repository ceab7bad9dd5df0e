// One call of a kernel on its own copies of a sample's inputs, and the checks that need no
// reference.
#pragma once

#include <map>
#include <optional>
#include <opyard/abstract.hpp>
#include <string>
#include <vector>

#include "cli/conform/inputs.hpp"
#include "core/call/destination.hpp"
#include "core/registry/operator_entry.hpp"

namespace opyard::cli::conform {

// Neither cpu nor meta.
inline bool is_added(Device device) { return device.type > OY_DEVICE_META; }

struct Target {
  const core::OperatorEntry* op = nullptr;
  const core::Kernel* kernel = nullptr;  // null lets the dispatcher choose
  Device device;
  bool is_fake = false;                   // its tensors only report that device
  std::vector<int64_t> symbolic_sizes{};  // for contiguous fake tensors: each becomes a symbol

  bool has_data() const { return !is_fake && device != Device::meta(); }
  const core::Schema& schema() const;
};

struct NamedTensor {
  std::string name;  // "'self'", "the result", "item 2 of result 1"
  const core::Parameter* parameter;
  Tensor tensor;
};

std::string name_of_result(const core::Schema& schema, size_t index);

std::vector<NamedTensor> tensors_of_arguments(const core::Schema& schema,
                                              const std::vector<core::Value>& arguments);
std::vector<NamedTensor> tensors_of_results(const core::Schema& schema,
                                            const std::vector<core::Value>& results);

// The results, and then the arguments that the operator writes to.
std::vector<NamedTensor> tensors_of_outputs(const core::Schema& schema,
                                            const std::vector<core::Value>& arguments,
                                            const std::vector<core::Value>& results);

// It does not wait for the device. Gives false if the kernel declines, and throws its error.
bool call_once(const Target& target, std::span<const oy_value> arguments,
               std::vector<core::Value>& results, core::Offer* offer = nullptr);

// Borrows the argument, but puts the device in the place of kHere.
oy_value made_for(Device device, const core::Value& argument);

void wait_for(const Target& target);

Tensor whole_storage(const Tensor& tensor);
Tensor viewed_like(const Tensor& like, const Tensor& storage);

// A cpu tensor's whole storage copied to a device, and viewed in the same way.
Tensor placed(const Tensor& original, Device device, oy_runtime* runtime);

// The same for the tensors of one call, so that those which share a storage still do.
class Placer {
 public:
  explicit Placer(oy_runtime* runtime) : runtime_(runtime) {}

  Tensor storage_of(const Tensor& original, Device device);

 private:
  oy_runtime* runtime_;
  std::map<const oy_storage*, Tensor> storages_;
};

// Its elements on cpu, with the same strides unless its layout is opaque. Meta stays as it is.
Tensor fetched(const Tensor& tensor);

class StagedCall {
 public:
  // Copies each tensor's whole storage to the target's device.
  StagedCall(const Target& target, const Inputs& inputs);
  StagedCall(const StagedCall&) = delete;
  StagedCall& operator=(const StagedCall&) = delete;
  ~StagedCall();

  // Calls, and waits for the device. The three members below then say what came of it.
  void run(int64_t times = 1);
  bool declined = false;
  std::optional<Error> error;
  std::vector<core::Value> results;

  // As run(), with a destination on offer for the result. The first says whether the kernel asked
  // for it. The second places `original` on the device, and throws a Fault for a write beside it.
  bool run_into(const Tensor& destination);
  void run_into_copy_of(const Tensor& original);

  const Target& target() const { return target_; }
  const std::vector<oy_value>& arguments() const { return lent_; }
  const std::vector<NamedTensor>& argument_tensors() const { return tensors_; }
  std::vector<NamedTensor> result_tensors() const;
  std::vector<NamedTensor> output_tensors() const;
  const std::map<int64_t, SymInt>& symbols() const { return symbols_; }  // by the sample's size

  // Each throws a Fault, and is not for fake tensors. The first comes before run(); the last
  // releases the results.
  void check_round_trip() const;
  void check_mutation() const;
  void check_references();

 private:
  struct Snapshot {
    Tensor original;  // on cpu
    Tensor storage;   // all that was placed, which a resized argument may have left
    uint32_t references = 0;
  };

  Tensor place(const Tensor& original, Device device);
  Tensor fake(const Tensor& original, Device device) const;
  void check_mutation(const NamedTensor& argument, const Snapshot& before) const;
  std::optional<std::string> settle_references();

  Target target_;
  Placer placer_;
  core::Offer* offer_ = nullptr;
  std::optional<FakeMode> mode_;
  std::map<int64_t, SymInt> symbols_;
  std::vector<core::Value> arguments_;
  std::vector<oy_value> lent_;
  std::vector<NamedTensor> tensors_;
  std::vector<Snapshot> snapshots_;  // one for each of tensors_
};

}  // namespace opyard::cli::conform
