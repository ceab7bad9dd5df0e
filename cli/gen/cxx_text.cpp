#include "cli/gen/cxx_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/support/text.hpp"

namespace opyard::cli::gen {
namespace {

constexpr size_t kColumns = 100;

// The keywords of C++ and of GNU C++, and then the macros and types that are not in capitals.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " return short signed sizeof static static_assert static_cast struct switch template this"
    " thread_local throw true try typedef typeid typename typeof union unsigned using virtual void"
    " volatile wchar_t while xor xor_eq"
    " alloca assert errno i386 int64_t linux math_errhandling offsetof sched_priority stderr stdin "
    "stdout"
    " unix va_arg va_copy va_end va_start ";

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

bool is_reserved(std::string_view word) {
  return kReserved.find(fmt::format(" {} ", word)) != std::string_view::npos ||
         word.starts_with("__") || (word.size() > 1 && word[0] == '_' && is_capital(word[1]));
}

bool is_plain(char c) { return c >= ' ' && c <= '~'; }

}  // namespace

std::string literal(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const bool ends_trigraph = c == '?' && result.back() == '?';
    if (c == '"' || c == '\\' || ends_trigraph) result += '\\';
    result += is_plain(c) ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<uint8_t>(c));
  }
  return result + '"';
}

std::string commented(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '?' && result.ends_with('?')) result += ' ';
    result += is_plain(c) ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
  }
  return result.ends_with('\\') ? result + '.' : result;
}

std::string dtype_constant(DType dtype) {
  std::string name = to_string(dtype);
  const size_t capitals = name.starts_with("uint") || name.starts_with("bfloat") ? 2 : 1;
  return "opyard::DType::" + name.replace(0, capitals, core::to_upper(name.substr(0, capitals)));
}

std::string objection_to_kernel_name(std::string_view name) {
  for (size_t start = 0;;) {
    const size_t end = name.find("::", start);
    const std::string_view part = name.substr(start, end - start);
    if (!core::is_identifier(part)) return fmt::format("\"{}\" is not an identifier", part);
    // Either would hide the namespace that the parameters' types are in.
    const bool hides = part == "std" || (part == "opyard" && start > 0);
    if (is_reserved(part) || (hides && end != std::string_view::npos)) {
      return fmt::format("\"{}\" is reserved", part);
    }
    if (end == std::string_view::npos) return "";
    start = end + 2;
  }
}

std::string Scope::add(const std::string& wanted, std::string_view prefix) {
  const bool may_be_macro = wanted.size() > 1 && is_capital(wanted[0]);
  std::string name = wanted;
  if (is_reserved(name) || may_be_macro) name.insert(0, prefix);
  while (!taken_.insert(name).second) name.insert(0, prefix);
  return name;
}

std::string wrapped(const std::string& start, const std::vector<std::string>& items,
                    std::string_view end) {
  const std::string indent(start.find_first_not_of(' ') + 4, ' ');
  std::string text = start;
  for (const std::string& item : items) {
    const std::string piece = item + std::string(&item == &items.back() ? end : ",");
    const size_t column = text.size() - (text.rfind('\n') + 1);
    if (column + 1 + piece.size() > kColumns) {
      text += '\n' + indent;
    } else if (&item != &items.front()) {
      text += ' ';
    }
    text += piece;
  }
  return (items.empty() ? text + std::string(end) : text) + '\n';
}

}  // namespace opyard::cli::gen
