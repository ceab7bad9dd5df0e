#include "cli/conform/sample_book.hpp"

#include <algorithm>
#include <cctype>

#include "cli/conform/built_in_samples.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/text_file.hpp"

namespace opyard::cli::conform {
namespace {

using core::TypeKind;

constexpr size_t kMostPerLine = 10'000;
constexpr size_t kMostPerFile = 200'000;
constexpr size_t kMostExpandedBytes = size_t{16} << 20U;
constexpr int kMostExpansions = 64;  // for one sample
constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kOptional = "optional";  // holds the place of a `Tensor?` in a guess
// Tensors that are all alike fit a matrix product only if they are square.
constexpr std::string_view kGuesses = "guessed = $unary | float32[4,4]{|:transposed}";

// The first of `wanted`, from `start` on, that is outside quotes and, unless `at_any_depth`,
// outside brackets.
size_t find_bare(std::string_view text, std::string_view wanted, size_t start = 0,
                 bool at_any_depth = false) {
  int depth = 0;
  for (size_t i = start; i < text.size(); ++i) {
    const char c = text[i];
    if ((depth == 0 || at_any_depth) && wanted.find(c) != kNowhere) return i;
    if (c == '"' || c == '\'') i = std::min(text.find(c, i + 1), text.size());
    depth += c == '[' || c == '(' || c == '{' ? 1 : 0;
    depth -= c == ']' || c == ')' || c == '}' ? 1 : 0;
  }
  return kNowhere;
}

// The name of the set whose `$` is at `dollar`.
std::string_view set_name_at(std::string_view text, size_t dollar) {
  const auto* end = std::find_if(text.begin() + dollar + 1, text.end(),
                                 [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  return {text.begin() + dollar + 1, end};
}

void require_little_text(size_t bytes) {
  if (bytes <= kMostExpandedBytes) return;
  core::fail(OY_LIMIT_EXCEEDED, "up to here, sets and braces expand to more than {} MiB of text.",
             kMostExpandedBytes >> 20U);
}

std::string with_set_replaced(std::string_view text, std::string_view name,
                              std::string_view choice) {
  std::string replaced;
  for (size_t at = 0; (at = text.find('$')) != kNowhere;) {
    const bool matches = set_name_at(text, at) == name;
    replaced.append(text.substr(0, at)).append(matches ? choice : "$");
    text.remove_prefix(at + 1 + (matches ? name.size() : 0));
    require_little_text(replaced.size());
  }
  return replaced.append(text);
}

bool is_optional_tensor(const core::Type& type) {
  return type.kind == TypeKind::Optional && type.elements.front().kind == TypeKind::Tensor;
}

bool starts_with_its_only_two_tensors(const core::Schema& schema) {
  const auto is_plain = [](const core::Parameter& each) {
    return each.type.kind == TypeKind::Tensor;
  };
  const auto has_tensors = [](const core::Parameter& each) { return holds_tensors(each.type); };
  return std::ranges::count_if(schema.arguments, has_tensors) == 2 &&
         is_plain(schema.arguments[0]) && is_plain(schema.arguments[1]);
}

// Empty if nothing is a fair guess.
std::string guess_for(const core::Type& type) {
  switch (type.kind) {
    case TypeKind::Tensor:
      return "$guessed";
    case TypeKind::Device:
      return "here";
    case TypeKind::ScalarType:
      return "float32";
    case TypeKind::Float:
      return "1.5";
    case TypeKind::Scalar:
      return "2";
    case TypeKind::Int:
    case TypeKind::SymInt:
      return "0";
    case TypeKind::Bool:
      return "False";
    case TypeKind::Optional:
      return is_optional_tensor(type) ? fmt::format("${}", kOptional) : "None";
    case TypeKind::List:
      if (is_optional_tensor(type.elements.front())) return "[$guessed,None,$guessed]";
      return type.elements.front().kind == TypeKind::Tensor ? "[$guessed,$guessed]" : "";
    default:
      return "";
  }
}

}  // namespace

std::vector<std::string> split_outside_brackets(std::string_view text,
                                                std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(find_bare(text, separators, start), text.size());
    std::string& part = parts.emplace_back(text.substr(start, end - start));
    part.erase(0, part.find_first_not_of(" \t"));
    part.erase(part.find_last_not_of(" \t") + 1);
    start = end + 1;
  }
  return parts;
}

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words = split_outside_brackets(text, " \t");
  std::erase(words, "");
  return words;
}

SampleBook::SampleBook() {
  for (const BuiltInFile& file : built_in_samples()) read(file.text, file.path);
  read(kGuesses, "the guesses");
}

SampleBook::SampleBook(std::string_view built_in) {
  read(built_in, "the built-in samples");
  read(kGuesses, "the guesses");
}

std::vector<Sample> SampleBook::read(std::string_view text, const std::filesystem::path& file) {
  Cost cost;
  const auto before = std::ssize(samples_);
  for (const loader::NumberedLine& line : loader::schema_lines(text)) {
    const Sample origin{.source = fmt::format("{}:{}", file.string(), line.number),
                        .folder = file.parent_path()};
    try {
      read_line(line.text, origin, cost);
    } catch (const Error& error) {
      core::fail(OY_IO_ERROR, "{}: {}", origin.source, error.what());
    }
  }
  return {samples_.begin() + before, samples_.end()};
}

void SampleBook::read_line(std::string_view line, const Sample& origin, Cost& cost) {
  const size_t equals = line.find('=');
  const std::vector<std::string> left = split_outside_brackets(line.substr(0, equals), "+");
  if (equals != kNowhere && core::is_identifier(left.front())) {
    const auto choices = expanded(fmt::format("{{{}}}", line.substr(equals + 1)), cost);
    std::vector<std::string>& set = sets_[left.front()];
    if (left.size() == 1) set.clear();
    set.insert(set.end(), choices.begin(), choices.end());
    return;
  }
  for (const std::string& call : expanded(std::string(line), cost)) {
    std::vector<std::string> words = words_of(call);
    Sample sample = origin;
    sample.for_driver = !words.empty() && words.front() == "driver";
    if (sample.for_driver) words.erase(words.begin());
    if (words.empty() || words.front().find("::") == kNowhere) {
      core::fail(OY_INVALID_ARGUMENT,
                 "a sample begins with its operator, as in `demo::f float32[2,3] 1.5`.");
    }
    sample.op = to_string(core::parse_operator_name(words.front()));
    for (size_t i = 1; i < words.size(); ++i) sample.text += (i > 1 ? " " : "") + words[i];
    if (!sample.for_driver) by_operator_[sample.op].push_back(samples_.size());
    samples_.push_back(std::move(sample));
  }
}

std::vector<std::string> SampleBook::expanded(const std::string& text, Cost& cost) const {
  std::vector<std::string> all;
  expand(text, 0, cost, all);
  return all;
}

// A set is expanded where it is defined, so none can hold itself.
void SampleBook::expand(const std::string& text, int depth, Cost& cost,
                        std::vector<std::string>& into) const {
  if (depth > 0) require_little_text(cost.bytes += text.size());
  if (depth > kMostExpansions) {
    core::fail(OY_LIMIT_EXCEEDED, "this line has more than {} sets and braces.", kMostExpansions);
  }
  const size_t at = find_bare(text, "${", 0, true);
  if (at == kNowhere) {
    into.push_back(text);
    if (++cost.choices > kMostPerFile) {
      core::fail(OY_LIMIT_EXCEEDED, "up to here, the file stands for more than {} samples.",
                 kMostPerFile);
    }
    if (into.size() <= kMostPerLine) return;
    core::fail(OY_LIMIT_EXCEEDED, "this line stands for more than {} samples.", kMostPerLine);
  }
  if (text[at] == '{') {
    const size_t end = find_bare(text, "}", at + 1);
    if (end == kNowhere) core::fail(OY_INVALID_ARGUMENT, "a bracket or quote is not closed.");
    for (const auto& choice : split_outside_brackets(text.substr(at + 1, end - at - 1), "|")) {
      expand(text.substr(0, at) + choice + text.substr(end + 1), depth + 1, cost, into);
    }
    return;
  }
  const std::string_view name = set_name_at(text, at);
  const auto set = sets_.find(name);
  if (set == sets_.end()) {
    core::NearestName nearest(name);
    for (const auto& known : sets_) nearest.consider(known.first);
    core::fail(OY_NOT_FOUND, "there is no set \"{}\".{}", name, core::did_you_mean(nearest.best()));
  }
  for (const std::string& choice : set->second) {
    expand(with_set_replaced(text, name, choice), depth + 1, cost, into);
  }
}

std::vector<Sample> SampleBook::for_kernel(const core::Schema& schema, bool broadcasts) const {
  const std::string op = to_string(schema.name);
  std::vector<Sample> found;
  if (const auto written = by_operator_.find(op); written != by_operator_.end()) {
    for (const size_t index : written->second) found.push_back(samples_[index]);
    return found;
  }

  std::string line;
  for (const core::Parameter& parameter : schema.arguments) {
    if (parameter.default_value && !is_optional_tensor(parameter.type)) continue;
    const std::string guess = guess_for(parameter.type);
    if (guess.empty()) return {};
    line += fmt::format("{}{}={}", line.empty() ? "" : " ", parameter.name, guess);
  }
  const bool writes = std::any_of(schema.arguments.begin(), schema.arguments.end(),
                                  [](const core::Parameter& each) { return each.is_written(); });
  // Optional tensors are all given, or none is.
  Cost cost;
  std::vector<std::string> texts = expanded(with_set_replaced(line, kOptional, "$guessed"), cost);
  if (const std::string bare = with_set_replaced(line, kOptional, "None"); bare != line) {
    std::ranges::move(expanded(bare, cost), std::back_inserter(texts));
  }
  if (broadcasts && starts_with_its_only_two_tensors(schema)) {
    const size_t rest = line.find(' ', line.find(' ') + 1);
    std::ranges::move(expanded("$binary" + line.substr(std::min(rest, line.size())), cost),
                      std::back_inserter(texts));
  }
  for (std::string& text : texts) {
    if (writes && text.find(":expanded") != kNowhere) continue;  // it has no right answer
    found.push_back({.op = op, .text = std::move(text), .source = "the schema", .guessed = true});
  }
  return found;
}

std::map<std::string, std::vector<Sample>> SampleBook::for_driver() const {
  std::map<std::string, std::vector<Sample>> found;
  for (const Sample& sample : samples_) {
    if (sample.for_driver) found[sample.op].push_back(sample);
  }
  return found;
}

}  // namespace opyard::cli::conform
