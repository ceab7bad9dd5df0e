#include "cli/lock/compatibility.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/support/text.hpp"

namespace opyard::cli::lock {
namespace {

using core::Parameter;
using core::Schema;
using core::Type;
using core::TypeKind;

// Whether every value of the type `narrow` is one of `wide`.
bool accepts(const Type& wide, const Type& narrow) {
  if (wide.kind == TypeKind::Optional && narrow.kind != TypeKind::Optional) {
    return narrow.kind == TypeKind::None || accepts(wide.elements.front(), narrow);
  }
  if (wide.kind != narrow.kind) {
    return (wide.kind == TypeKind::SymInt && narrow.kind == TypeKind::Int) ||
           (wide.kind == TypeKind::SymBool && narrow.kind == TypeKind::Bool);
  }
  // The 2 of int[2] says what a single number stands for.
  return (!narrow.length || narrow.length == wide.length) &&
         std::ranges::equal(wide.elements, narrow.elements, accepts);
}

// Numbers a schema's alias sets as they come, since their letters mean nothing.
class AliasSets {
 public:
  std::string annotation_of(const Parameter& parameter) {
    std::string text = renamed(parameter.alias) + (parameter.alias_on_list ? "[]" : "");
    for (const std::string& nested : parameter.nested_aliases) text += ',' + renamed(nested);
    return text;
  }

 private:
  std::string renamed(std::string_view annotation) {
    constexpr std::string_view kPunctuation = " !|*->";
    if (annotation == "!") return fmt::format("{}!", count_++);  // a set of its own
    std::string text;
    while (!annotation.empty()) {
      const std::string_view name = annotation.substr(0, annotation.find_first_of(kPunctuation));
      if (name.empty()) {
        text += annotation.front();
      } else {
        const auto [known, is_new] = numbers_.try_emplace(std::string(name), count_);
        if (is_new) ++count_;
        text += std::to_string(known->second);
      }
      annotation.remove_prefix(std::max<size_t>(name.size(), 1));
    }
    return text;
  }

  std::map<std::string, size_t> numbers_;
  size_t count_ = 0;
};

std::string argument_change(const Parameter& before, const Parameter& after) {
  if (!accepts(after.type, before.type)) {
    return fmt::format("went from {} to {}", to_string(before.type), to_string(after.type));
  }
  if (after.keyword_only && !before.keyword_only) return "became keyword-only";
  if (!before.default_value) return "";
  if (!after.default_value) return "lost its default";
  // As text too, since a NaN equals nothing.
  if (before.default_value == after.default_value ||
      default_to_string(before) == default_to_string(after)) {
    return "";
  }
  return fmt::format("has the default {}, not {}", default_to_string(after),
                     default_to_string(before));
}

std::string arguments_change(const Schema& before, const Schema& after) {
  for (size_t i = 0; i < before.arguments.size(); ++i) {
    const Parameter& old = before.arguments[i];
    const auto now = std::ranges::find(after.arguments, old.name, &Parameter::name);
    const std::string change = now == after.arguments.end() ? "is gone"
                               : std::cmp_not_equal(now - after.arguments.begin(), i)
                                   ? "has moved"
                                   : argument_change(old, *now);
    if (!change.empty()) return fmt::format("the argument \"{}\" {}", old.name, change);
  }
  for (size_t i = before.arguments.size(); i < after.arguments.size(); ++i) {
    if (after.arguments[i].default_value) continue;
    return fmt::format("the new argument \"{}\" has no default", after.arguments[i].name);
  }
  const bool keeps_rest = after.more_arguments && after.arguments.size() == before.arguments.size();
  return before.more_arguments && !keeps_rest ? "its \"...\" takes other arguments" : "";
}

std::string results_change(const Schema& before, const Schema& after) {
  if (before.results.size() != after.results.size()) {
    return fmt::format("it gives {}, not {}", core::count_of(after.results.size(), "result"),
                       before.results.size());
  }
  for (size_t i = 0; i < before.results.size(); ++i) {
    const Parameter& old = before.results[i];
    const Parameter& now = after.results[i];
    if (!accepts(old.type, now.type)) {
      return fmt::format("result {} went from {} to {}", i + 1, to_string(old.type),
                         to_string(now.type));
    }
    if (!old.name.empty() && old.name != now.name) {
      return fmt::format("the result \"{}\" has lost that name", old.name);
    }
  }
  return after.more_results && !before.more_results ? "it may give more results" : "";
}

// The arguments and results that `before` has are in the same places in `after`.
std::string aliasing_change(const Schema& before, const Schema& after) {
  AliasSets old_sets;
  AliasSets new_sets;
  const auto is_same = [&](const Parameter& old, const Parameter& now) {
    return old_sets.annotation_of(old) == new_sets.annotation_of(now);
  };
  for (size_t i = 0; i < before.arguments.size(); ++i) {
    if (is_same(before.arguments[i], after.arguments[i])) continue;
    return fmt::format("the argument \"{}\" is written or aliased in another way",
                       before.arguments[i].name);
  }
  for (size_t i = 0; i < before.results.size(); ++i) {
    if (is_same(before.results[i], after.results[i])) continue;
    return fmt::format("result {} is aliased in another way", i + 1);
  }
  return "";
}

}  // namespace

std::string incompatibility(const Schema& before, const Schema& after) {
  for (const auto check : {arguments_change, results_change, aliasing_change}) {
    if (std::string change = check(before, after); !change.empty()) return change;
  }
  return "";
}

}  // namespace opyard::cli::lock
