// Makes N empty calls, of the form that a second argument names. Under Valgrind, the difference
// between two runs is what the extra calls cost.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>

#include "bench/empty_call.hpp"

namespace {

// Not inlined, so that one form's loop does not take registers from another's.
template <class Call>
[[gnu::noinline]] void repeat(long count, Call call) {
  for (; count > 0; --count) call();
}

}  // namespace

int main(int argc, char** argv) try {
  const long count = argc > 1 ? std::stol(argv[1]) : 1;
  const std::string name = argc > 2 ? argv[2] : "call";
  const auto* found =
      std::ranges::find_if(bench::kForms, [&](const auto& each) { return each.first == name; });
  if (found == bench::kForms.end()) throw std::invalid_argument("no form is named " + name);
  const opyard::Runtime runtime = bench::load_empty_plugin(found->second);
  bench::with_empty_call(runtime, found->second, [count](auto call) { repeat(count, call); });
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
