// What ends a launch early.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>

namespace opyard::ptx {

enum class FaultKind { Unsupported, IllegalAddress, Misaligned, Race, Divergence, Trap };

struct Fault : std::runtime_error {
  Fault(FaultKind kind, int thread, const std::string& message)
      : std::runtime_error(message), kind(kind), thread(thread) {}

  FaultKind kind;
  int thread;  // its number in the block
};

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(FaultKind kind, int thread,
                                                 fmt::format_string<const Args&...> format,
                                                 const Args&... args) {
  throw Fault(kind, thread, fmt::format(format, args...));
}

// For PTX that may well be valid, but that nothing has needed so far.
[[noreturn]] inline void unsupported(std::string_view what) {
  fail(FaultKind::Unsupported, 0, "the interpreter does not know {}", what);
}

}  // namespace opyard::ptx
