#include "program/formats/pt2_weights.hpp"

#include <algorithm>

#include "core/device/memory.hpp"
#include "core/support/abi.hpp"
#include "program/formats/pt2_types.hpp"
#include "program/model/stored_bytes.hpp"

namespace opyard::loader {
namespace {

// What PyTorch saves for a weight on meta, or for a fake one.
class AbsentBytes : public core::graph::StoredBytes {
 public:
  AbsentBytes(std::filesystem::path file, std::string weight)
      : file_(std::move(file)), weight_(std::move(weight)) {}

  Tensor read() const override {
    core::fail(OY_IO_ERROR,
               "{}: it has no data for \"{}\", as when a model is built on meta, so it runs only "
               "on the device meta. To run it elsewhere, export the model with real weights.",
               file_.string(), weight_);
  }
  size_t memory_needed() const override { return 0; }

 private:
  std::filesystem::path file_;
  std::string weight_;
};

}  // namespace

class WeightFolder::MemberBytes : public core::graph::StoredBytes {
 public:
  MemberBytes(std::shared_ptr<const Archive> archive, std::string member)
      : archive_(std::move(archive)), member_(std::move(member)) {}

  Tensor read() const override {
    SharedBytes shared = archive_->read_weight(member_);
    const auto is_no_bool = [](char byte) { return static_cast<uint8_t>(byte) > 1; };
    if (holds_bools && std::ranges::any_of(shared.bytes, is_no_bool)) {
      archive_->refuse(fmt::format("{} has bools that are neither 0 nor 1.", member_));
    }
    return tensor_over(std::move(shared));
  }

  size_t memory_needed() const override {
    const Archive::Member& member = archive_->find(member_);
    return archive_->maps(member) ? 0 : member.size;
  }

  bool holds_bools = false;

 private:
  std::shared_ptr<const Archive> archive_;
  std::string member_;
};

std::unique_ptr<const JsonTree> read_json(const Archive& archive, const std::string& member) {
  return std::make_unique<const JsonTree>(archive.read(member).bytes,
                                          fmt::format("{}: {}", archive.path().string(), member));
}

WeightFolder::WeightFolder(std::shared_ptr<const Archive> archive, const std::string& config)
    : archive_(std::move(archive)),
      folder_(config.substr(0, config.rfind('/') + 1)),
      config_(read_json(*archive_, config)) {
  for (const JsonValue& entry : config_->root()["config"].members()) {
    entries_.emplace(entry.key(), entry);
  }
}

const WeightFolder::Storage& WeightFolder::storage(const std::string& member) {
  Storage& storage = storages_[member];
  if (storage.stored == nullptr) {
    storage = {core::allocate_bytes(archive_->find(member).size, to_c(Device::meta()), nullptr),
               std::make_shared<MemberBytes>(archive_, member)};
  }
  return storage;
}

core::graph::Weight WeightFolder::weight(const std::string& name, core::graph::ValueId value) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) config_->root()["config"].refuse(fmt::format("has no \"{}\"", name));
  const JsonValue& entry = found->second;
  if (entry["use_pickle"].as_bool()) {
    entry.refuse("is a pickle, which opyard never reads. Export the model with plain tensors");
  }
  const JsonValue meta = entry["tensor_meta"];
  require_strided(meta["layout"]);
  const DType dtype = read_dtype(meta["dtype"]);
  const std::vector<int64_t> sizes = read_sizes(meta["sizes"]);
  const std::vector<int64_t> strides = read_sizes(meta["strides"]);
  if (strides.size() != sizes.size()) meta.refuse("has not as many strides as sizes");
  oy_tensor_spec spec = Tensor::describe(sizes, dtype, strides);
  spec.storage_offset = meta["storage_offset"]["as_int"].as_int();
  spec.device = to_c(Device::meta());

  const auto& [whole, stored] = storage(folder_ + entry["path_name"].as_text());
  if (dtype == DType::Bool) stored->holds_bools = true;
  try {
    // All weights without data share one empty member, though they shared no storage.
    if (whole.numel() == 0 && std::ranges::count(sizes, 0) == 0) {
      return {name, value, core::allocate_tensor(spec, nullptr),
              std::make_shared<AbsentBytes>(archive_->path(), name)};
    }
    return {name, value, Tensor::adopt(core::view_tensor(whole.get(), spec)), stored};
  } catch (const Error& error) {
    const std::string_view reason = error.what();
    entry.refuse(fmt::format("does not fit its data: {}", reason.substr(0, reason.rfind('.'))));
  }
}

}  // namespace opyard::loader
