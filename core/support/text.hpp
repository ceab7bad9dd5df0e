// Text helpers for names and messages.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace opyard::core {

// ASCII only, whatever the locale.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

// Letters, digits and underscores, not starting with a digit.
bool is_identifier(std::string_view text);

// "a", "a and b", "a, b and c".
std::string list_in_words(std::span<const std::string> items, std::string_view last = "and");

// "1 kernel", "2 kernels".
std::string count_of(size_t count, std::string_view noun);

// Puts `prefix` before every line but the first.
std::string indent_rest(std::string_view text, std::string_view prefix);

// One word for a shell, which stays the same word after printable().
std::string shell_quoted(std::string_view text);

// The same, without quotes where it needs none.
std::string shell_word(std::string_view text);

// Keeps text from a plugin or a file from driving a terminal, or hiding or reordering what is
// around it. Control characters other than newline and tab, and bytes that are not UTF-8, become
// \xNN. Invisible characters, such as those that set the direction of writing, become \uNNNN.
std::string printable(std::string_view text);

// The same for newline and tab too.
std::string printable_line(std::string_view text);

// Writes those characters as JSON's escapes, which leaves the document's meaning as it is.
std::string printable_json(std::string_view json);

// Finds the candidate that a misspelt name most likely meant.
class NearestName {
 public:
  explicit NearestName(std::string_view misspelt);

  void consider(std::string_view candidate);

  // Empty if nothing came close. Among equals, the first in alphabetical order.
  const std::string& best() const { return best_; }

 private:
  std::string misspelt_;
  std::string best_;
  size_t best_distance_;
};

template <class Range>
std::string nearest_name(std::string_view misspelt, const Range& candidates) {
  NearestName nearest(misspelt);
  for (const auto& candidate : candidates) nearest.consider(candidate);
  return nearest.best();
}

// ` Did you mean "x"?`, or nothing for an empty name.
std::string did_you_mean(std::string_view name);

}  // namespace opyard::core
