// Finds the sizes of a sample that can change apart from each other, and varies them.
#pragma once

#include "cli/conform/variation/draft.hpp"

namespace opyard::cli::conform {

// The numbers in a sample that must be equal, as the inner sizes of two matrices are.
struct Dimension {
  struct Mention {
    Place place;
    size_t index = 0;        // in the tensor's sizes, or among the argument's numbers
    bool is_number = false;  // of an `int` or `int[]` argument
  };

  std::vector<Mention> mentions;
  int64_t size = 0;
  std::string name;         // "dimension 1 of 'self'"
  double result_power = 0;  // the largest result grows as the size to this power
  bool is_indexed = false;  // the sample has indices whose range must follow the size
};

class Dimensions {
 public:
  // With `trusts_probe`, the reference's refusals tell apart the sizes that happen to be equal.
  Dimensions(const Draft& base, const Probe& probe, bool trusts_probe);

  // Each dimension at 0, 1, and about the edges of tiles, and then all of them larger at once.
  std::vector<Edit> small_edits() const;
  // Each dimension at the length that it has in real models, with the others thin.
  // `narrowing` changes the dtype to one of 16 bits, if the kernel takes one.
  // `settings` changes the other arguments, which a path for long sizes may forget.
  std::vector<Edit> long_edits(const Edit& narrowing, const Edit& settings, bool is_thorough) const;

 private:
  using Sizes = std::vector<int64_t>;  // one for each dimension

  struct Budget {
    double elements;
    double work;  // the product of all dimensions
  };

  void find_among(const std::vector<Dimension::Mention>& equal, int64_t size);
  bool try_as_dimension(const std::vector<Dimension::Mention>& mentions, int64_t size);
  Sizes base_sizes() const;
  Edit edit_to(const Sizes& sizes, std::string what) const;
  bool fits(const Sizes& sizes, Budget budget) const;
  bool is_valid(const Sizes& sizes) const;
  Sizes with_others(size_t kept, int64_t length, int64_t others, Budget budget) const;
  Sizes tiles_around_one(size_t single, Budget budget) const;
  Sizes all_grown(int64_t multiple, int64_t more, Budget budget) const;

  Draft base_;
  Probe probe_;
  bool trusts_probe_;
  int64_t result_elements_ = 0;
  std::vector<Dimension> all_;
};

}  // namespace opyard::cli::conform
