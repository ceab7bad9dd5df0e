// All that one kernel is tried on. It comes in rounds, since each builds on what has passed before.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/conform/variation/combinations.hpp"
#include "cli/conform/variation/edits.hpp"
#include "cli/conform/verdict.hpp"

namespace opyard::cli::conform {

class Curriculum {
 public:
  Curriculum(const Plan& plan, const Job& job, const Subject& subject, Announce announce);

  const Subject& subject() const { return subject_; }

  // Adds the next round, and gives the text of each of its samples. Empty at the end.
  std::vector<std::string> next_round();
  // A rehearsal only prepares for the later rounds, and so leaves out what they do not build on.
  Verdict try_sample(size_t index, bool is_rehearsal);
  // Of a sample that is one call.
  Inputs inputs_of(size_t index) const;
  // The arguments that had one value in all the samples that passed.
  std::vector<std::string> unvaried_arguments() const;

 private:
  struct Entry {
    Sample sample;
    std::optional<size_t> base;  // the entry of which it is a variation
    Edit edit;
    bool is_long = false;
    std::function<void()> exercise;  // if it is not one call
    Verdict verdict;
  };

  void add_written();
  void add_first_variations();
  void add_variations_of_parts();
  void add_variations_of_variations();
  void add_combinations();
  void add_long_variations();
  void add_exercises();

  void add_integer_variations(size_t written);
  void add_exercise(const Exercise& exercise);
  void add_variations(size_t base, bool is_thorough);
  // False if that sample is there already, or is invalid.
  bool add_variation(size_t base, const Edit& edit, bool is_long = false);
  std::vector<size_t> bases_among(const std::function<bool(const Entry&)>& is_fit,
                                  int64_t most_elements) const;
  EditsByPart passed_edits(size_t base) const;
  std::optional<int64_t> probe(const Draft& draft, size_t base) const;
  Probe probe_for(size_t base) const;
  TakesDType dtype_test() const;
  Edit narrowing(const Draft& base) const;
  Draft draft_of(size_t index) const;
  bool has_checking_reference() const;
  Verdict judge_call(size_t index) const;

  const Plan& plan_;
  const Job& job_;
  const Subject& subject_;
  RuntimeRef bundled_;
  Announce announce_;
  size_t round_ = 0;
  std::vector<Entry> entries_;
  std::set<std::string> texts_;
  std::vector<size_t> bases_;
};

}  // namespace opyard::cli::conform
