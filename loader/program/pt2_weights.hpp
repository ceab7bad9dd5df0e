#pragma once

#include <map>
#include <opyard/cxx/tensor.hpp>
#include <string>
#include <unordered_map>

#include "loader/program/archive.hpp"
#include "loader/tensor_file/json_tree.hpp"

namespace opyard::loader {

// The members of a .pt2 archive that hold JSON. Stack traces and the like are left out.
std::unique_ptr<const JsonTree> read_json(const Archive& archive, const std::string& member);

// The weights or the constants of a .pt2 archive.
class WeightFolder {
 public:
  // `config` is the member that lists them, and lies beside them.
  WeightFolder(const Archive& archive, const std::string& config);

  // A read-only tensor over the archive's memory, which it keeps alive.
  Tensor tensor(const std::string& name);
  bool is_mapped(const Tensor& tensor) const {
    return archive_.lies_in_file(tensor.get()->storage->base);
  }

 private:
  const Tensor& storage(const std::string& path_name);

  const Archive& archive_;
  std::string folder_;
  std::unique_ptr<const JsonTree> config_;
  std::unordered_map<std::string_view, JsonValue> entries_;
  std::map<std::string, Tensor> storages_;  // as bytes
};

}  // namespace opyard::loader
