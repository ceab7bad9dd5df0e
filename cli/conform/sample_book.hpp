// Samples as text: the built-in ones and the user's. docs/conform.md describes the format.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/schema/schema.hpp"

namespace opyard::cli::conform {

// One call, still in words.
struct Sample {
  std::string op;
  std::string text;  // all that follows the operator
  std::string source;
  std::filesystem::path folder;  // where its .npy files are
  bool for_driver = false;
  bool guessed = false;  // made from the schema, so the operator need not take it
  bool is_variation = false;
};

class SampleBook {
 public:
  // Holds the built-in sets and samples.
  SampleBook();
  // Holds these in their place. They must define the set "unary", from which guesses are made.
  explicit SampleBook(std::string_view built_in);

  // Gives the samples that it added. Throws OY_IO_ERROR, with the line.
  std::vector<Sample> read(std::string_view text, const std::filesystem::path& file);

  // If none is written for the operator, guesses some from its schema where it can.
  // With `broadcasts`, guessed tensors also differ, which needs a reference to sort out.
  std::vector<Sample> for_kernel(const core::Schema& schema, bool broadcasts) const;

  // By operator.
  std::map<std::string, std::vector<Sample>> for_driver() const;

 private:
  // What expanding has made so far, for one file.
  struct Cost {
    size_t choices = 0;
    size_t bytes = 0;
  };

  void read_line(std::string_view line, const Sample& origin, Cost& cost);
  void expand(const std::string& text, int depth, Cost& cost, std::vector<std::string>& into) const;
  std::vector<std::string> expanded(const std::string& text, Cost& cost) const;

  std::map<std::string, std::vector<std::string>, std::less<>> sets_;
  std::vector<Sample> samples_;
  std::map<std::string, std::vector<size_t>> by_operator_;  // those that are not for a driver
};

// Splits where one of `separators` stands outside brackets and quotes, and trims the parts.
std::vector<std::string> split_outside_brackets(std::string_view text, std::string_view separators);

// The parts between spaces.
std::vector<std::string> words_of(std::string_view text);

}  // namespace opyard::cli::conform
