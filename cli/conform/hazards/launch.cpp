#include "cli/conform/hazards/launch.hpp"

#include <algorithm>
#include <cstring>
#include <ctime>

#include "cli/conform/compare.hpp"
#include "cli/conform/fault.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {
namespace {

using core::kHost;

// With values that differ, but lead a kernel that reads them late nowhere far.
void scribble_on(const oy_value& value) {
  for (size_t i = 0; value.tag == OY_TAG_INT_LIST && i < value.count; ++i) {
    const_cast<int64_t&>(value.as_ints[i]) = value.as_ints[i] == 1 ? 2 : 1;
  }
  if (value.tag == OY_TAG_STRING) std::fill_n(const_cast<char*>(value.as_string), value.count, '?');
  core::for_each_tensor(value, [](const oy_tensor* tensor) {
    if (tensor->device.type != OY_DEVICE_CPU || tensor->storage->bytes == 0) return;
    std::memset(tensor->storage->base, 0, tensor->storage->bytes);
  });
}

std::string first_difference(const Outputs& wanted, const Outputs& actual, const Take& take,
                             const RuntimeRef& bundled) {
  if (actual.size() != wanted.size()) return "it gave another number of results than a call alone.";
  const std::vector<Reference>& references = take.piece->subject->references;
  const bool has_reference = !references.empty() && references.front().target.has_data();
  Sensitivity sensitivity(has_reference ? references.front().target : take.target(), take.inputs,
                          bundled);
  Comparison comparison(take.inputs.accuracy, bundled, "that of a call alone", &sensitivity);
  try {
    for (size_t i = 0; i < wanted.size(); ++i) {
      comparison.of_tensors(wanted[i].name, actual[i].tensor, wanted[i].tensor);
    }
  } catch (const Fault& fault) {
    return fault.what();
  }
  return "";
}

}  // namespace

Take::Take(const Repertoire& repertoire, const Piece& piece, uint64_t number)
    : piece(&piece),
      inputs(make_inputs(piece.sample, target().schema(), repertoire.seed + ((number + 1) << 32U),
                         repertoire.bundled)) {}

Launch::Launch(const Take& take) : target_(&take.target()) {
  Placer placer(target_->op->runtime);
  for (const core::Value& given : take.inputs.arguments) {
    arguments_.push_back(
        core::map_tensors(made_for(target_->device, given), [&](oy_tensor* original) {
          const bool stays = take.inputs.staying_on_cpu.contains(original);
          const Device device = stays ? Device::cpu() : target_->device;
          const Tensor tensor = Tensor::share(original);
          return viewed_like(tensor, placer.storage_of(tensor, device)).release();
        }));
  }
}

Outputs Launch::start() {
  lent_.clear();
  for (const core::Value& argument : arguments_) lent_.push_back(argument.get());
  const core::Schema& schema = target_->schema();
  std::vector<core::Value> results;
  if (!call_once(*target_, lent_, results)) return {};
  for (core::Value& result : results) {
    const oy_tag tag = result.get().tag;
    if (tag != OY_TAG_INT && tag != OY_TAG_FLOAT && tag != OY_TAG_BOOL) continue;
    Tensor number = wrap_number(&kHost, Scalar(result.get()));
    result = core::Value::adopt(oy_value_tensor(number.release()));
  }
  return tensors_of_outputs(schema, arguments_, results);
}

std::vector<Tensor> Launch::read_storages() const {
  std::vector<Tensor> storages;
  for (const NamedTensor& argument : tensors_of_arguments(target_->schema(), arguments_)) {
    if (!argument.parameter->alias.empty() || !is_added(argument.tensor.device())) continue;
    storages.push_back(whole_storage(argument.tensor));
  }
  return storages;
}

void Launch::move_arguments(const std::function<Tensor(const Tensor&)>& move) {
  for (core::Value& argument : arguments_) {
    argument = core::map_tensors(argument.get(), [&](oy_tensor* handle) {
      Tensor tensor = Tensor::share(handle);
      if (!is_added(tensor.device())) return tensor.release();
      return viewed_like(tensor, move(whole_storage(tensor))).release();
    });
  }
}

void Launch::withdraw_arguments() {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    // What may be written or viewed is still in use, as an output.
    if (target_->schema().arguments[i].alias.empty()) scribble_on(arguments_[i].get());
  }
  std::ranges::fill(lent_, oy_value_int(1));
  arguments_.clear();
}

Outputs fetched(Outputs outputs) {
  for (NamedTensor& output : outputs) output.tensor = fetched(output.tensor);
  return outputs;
}

bool is_valid(const Take& take) {
  const std::vector<Reference>& references = take.piece->subject->references;
  if (references.empty() || !references.front().target.has_data()) return false;
  StagedCall call(references.front().target, take.inputs);
  call.run();
  return !call.error && !call.declined;
}

Outputs outputs_alone(const Take& take) {
  try {
    Launch launch(take);
    const Outputs outputs = launch.start();
    wait_for(take.target());
    return fetched(outputs);
  } catch (const Error& error) {
    if (error.code() != OY_NOT_IMPLEMENTED && is_valid(take)) throw;  // as a lost device does
    return {};
  }
}

std::string difference_from(const Outputs& alone, const Outputs& actual, const Take& take,
                            const RuntimeRef& bundled) {
  const std::string difference = first_difference(alone, actual, take, bundled);
  if (difference.empty()) return "";
  return fmt::format("{}\nThe call was {} {}", difference, take.piece->sample.op,
                     take.piece->sample.text);
}

double seconds_for_call(const Take& take) {
  Launch launch(take);
  const std::clock_t start = std::clock();
  const Outputs outputs = launch.start();
  wait_for(take.target());
  return std::max(1e-6, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}

std::vector<const Piece*> spread_of(const Repertoire& repertoire, size_t count, size_t shift) {
  const std::vector<Piece>& all = repertoire.pieces;
  std::vector<const Piece*> chosen;
  for (size_t i = 0; i + 1 < std::min(count, all.size() + 1); ++i) {
    chosen.push_back(
        &all[((i * all.size() / std::min(count - 1, all.size())) + shift) % all.size()]);
  }
  std::ranges::stable_sort(chosen, {}, &Piece::elements);
  chosen.push_back(&*std::ranges::max_element(all, {}, &Piece::elements));
  return chosen;
}

}  // namespace opyard::cli::conform
