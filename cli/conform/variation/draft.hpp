// A sample's text taken apart by argument, so that one part of it can be changed.
#pragma once

#include <functional>
#include <optional>
#include <opyard/cxx/types.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "core/schema/schema.hpp"
#include "core/tensor/value.hpp"

namespace opyard::cli::conform {

// As in `float32[6,11]:gaps:0..9`.
struct TensorWord {
  DType dtype = DType::Float32;
  std::vector<int64_t> sizes;
  std::vector<std::string> traits;
  std::string values;  // "=[1,2]", or empty

  bool is(std::string_view trait) const;
  int64_t elements() const;
  // Null without a range such as 0..9.
  std::string* range();
  // Whether its sample leaves its values open.
  bool has_free_values() const;
  std::string text() const;
};

// Nothing for any other word, such as a number or a file.
std::optional<TensorWord> read_tensor_word(std::string_view word);

// Where a tensor stands among the arguments.
struct Place {
  size_t argument = 0;
  size_t item = 0;  // in a list

  bool operator==(const Place&) const = default;
};

class Draft {
 public:
  // The text must be one that make_inputs() takes.
  Draft(const core::Schema& schema, std::string_view text);

  std::string text() const;
  const core::Schema& schema() const { return *schema_; }
  const core::Parameter& parameter(size_t argument) const { return schema_->arguments[argument]; }
  // "'self'", "item 1 of 'tensors'".
  std::string name_of(Place place) const;

  // Empty for an argument that is left to its default.
  std::string word(size_t argument) const;
  void set_word(size_t argument, std::string_view word);
  // Of an argument that holds no tensors, with its default filled in.
  core::Value value(size_t argument) const;
  // Of an `int` or an `int[]`. Empty for None and for other types.
  std::vector<int64_t> ints(size_t argument) const;
  void set_ints(size_t argument, const std::vector<int64_t>& ints);

  std::vector<Place> places() const;
  // Null if no tensor is written out there.
  TensorWord* tensor(Place place);
  const TensorWord* tensor(Place place) const { return const_cast<Draft*>(this)->tensor(place); }
  int64_t most_elements() const;

  bool has_expected_results() const { return has_expected_; }
  bool has_option(std::string_view option) const;
  bool is_fixed(size_t argument) const;

 private:
  struct Item {
    std::optional<TensorWord> tensor;
    std::string word;  // if it is no such tensor
  };
  struct Argument {
    bool is_list = false;  // of tensors
    std::vector<Item> items;
  };

  const core::Schema* schema_;
  std::vector<Argument> arguments_;
  std::vector<std::string> rest_;  // the options and expected results
  bool has_expected_ = false;
};

// One change to a sample. It does nothing to a draft that lacks the part that it changes.
struct Edit {
  std::string what;  // reads on from "differs in": "the layout of 'self'"
  std::function<void(Draft&)> apply;
  bool is_combined = false;
};

Edit followed_by(const Edit& first, const Edit& second);

// Gives the elements of the reference's largest result, or nothing if it refuses the call.
using Probe = std::function<std::optional<int64_t>(const Draft&)>;

}  // namespace opyard::cli::conform
