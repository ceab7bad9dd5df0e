#include "tests/plugins/cuda/stand_in/ptx/module.hpp"

#include <algorithm>
#include <cstring>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/ptx/tokens.hpp"

namespace opyard::ptx {
namespace {

const char* past_closing_brace(const char* opening) {
  int depth = 0;
  for (const char* at = opening; (at = std::strpbrk(at, "{}")) != nullptr; ++at) {
    depth += *at == '{' ? 1 : -1;
    if (depth == 0) return at + 1;
  }
  unsupported("a body with no end");
}

std::string_view defined_name(Tokens& tokens) {
  if (tokens.peek() == "(") tokens.skip_past(")");  // a function's result
  while (tokens.peek().starts_with('.') || tokens.is_at_number()) tokens.next();
  return tokens.next();
}

}  // namespace

Module::Module(std::string text) : text_(std::make_shared<const std::string>(std::move(text))) {
  const char* const end = text_->data() + text_->size();
  for (Tokens tokens(*text_); !tokens.peek().empty();) {
    const std::string_view word = tokens.next();
    const bool is_code = word == ".entry" || word == ".func";
    if (!is_code && word != ".global" && word != ".const" && word != ".shared") continue;
    const std::string_view name = defined_name(tokens);
    const char* last = std::strpbrk(name.end(), is_code ? "{;" : ";");
    if (last == nullptr) unsupported("a definition with no end");
    const bool is_prototype = is_code && *last == ';';
    const char* const after = *last == '{' ? past_closing_brace(last) : last + 1;
    if (!is_prototype) definitions_[name] = {word.begin(), after};
    tokens = Tokens({after, end});
  }
}

std::string_view Module::definition(std::string_view name) const {
  const auto found = definitions_.find(name);
  return found == definitions_.end() ? std::string_view() : found->second;
}

std::string Program::describe(const char* source) const {
  std::string line(source, std::strcspn(source, ";\n"));
  std::erase(line, '\t');
  return fmt::format("line {} of the PTX: {}", 1 + std::count(text->data(), source, '\n'), line);
}

}  // namespace opyard::ptx
