#pragma once

#include <map>
#include <memory>
#include <opyard/cxx/tensor.hpp>
#include <string>
#include <unordered_map>

#include "program/formats/archive.hpp"
#include "program/formats/json_tree.hpp"
#include "program/model/program.hpp"

namespace opyard::loader {

// The members of a .pt2 archive that hold JSON. Stack traces and the like are left out.
std::unique_ptr<const JsonTree> read_json(const Archive& archive, const std::string& member);

// The weights or the constants of a .pt2 archive.
class WeightFolder {
 public:
  // `config` is the member that lists them, and lies beside them.
  WeightFolder(std::shared_ptr<const Archive> archive, const std::string& config);

  // Its data is not read yet, and it keeps the archive open until that is done.
  core::graph::Weight weight(const std::string& name, core::graph::ValueId value);

 private:
  class MemberBytes;
  struct Storage {
    Tensor whole;  // as bytes, on meta
    std::shared_ptr<MemberBytes> stored;
  };

  const Storage& storage(const std::string& member);

  std::shared_ptr<const Archive> archive_;
  std::string folder_;
  std::unique_ptr<const JsonTree> config_;
  std::unordered_map<std::string_view, JsonValue> entries_;
  std::map<std::string, Storage> storages_;
};

}  // namespace opyard::loader
