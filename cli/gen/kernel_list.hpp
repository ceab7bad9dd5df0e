// ExecuTorch's kernel lists, as they are written.
#pragma once

#include <optional>
#include <opyard/cxx/types.hpp>
#include <string>
#include <vector>

#include "cli/gen/place.hpp"
#include "core/schema/schema.hpp"

namespace opyard::cli::gen {

// A tensor's dimensions as they lie in memory, outermost first.
using DimOrder = std::vector<int64_t>;

// The arguments that name one alias. They must all have the same one of its values.
template <class Value>
struct Constraint {
  std::vector<std::string> arguments;
  std::vector<Value> values;

  auto operator<=>(const Constraint&) const = default;
};

struct Kernel {
  Place place;
  std::string cxx_namespace;  // "torch::executor::native"
  std::string function;
  std::vector<Constraint<DType>> dtypes;
  std::vector<Constraint<DimOrder>> dim_orders;
  std::vector<std::pair<std::string, Place>> arguments;  // all that the constraints name

  bool is_general() const { return arguments.empty(); }
  std::string full_name() const { return cxx_namespace + "::" + function; }
};

struct Entry {
  Place place;
  core::OperatorName name;             // with its namespace
  std::optional<core::Schema> schema;  // of a `func`
  std::vector<Kernel> kernels;         // in the order in which they are tried
  std::vector<std::string> tags;
};

// `key` says which kernel of a `dispatch` table is meant. Throws OY_IO_ERROR.
std::vector<Entry> read_kernel_list(const std::string& file, const std::string& key);

// Both take "aten" for a missing namespace. `place` is where the text starts.
core::Schema schema_at(const Place& place, const std::string& text);
core::OperatorName operator_name_at(const Place& place, const std::string& text);

}  // namespace opyard::cli::gen
