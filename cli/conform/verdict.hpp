// What the trial of one kernel on one sample is given, and what it gives.
#pragma once

#include <functional>
#include <string>

#include "cli/conform/plan.hpp"

namespace opyard::cli::conform {

// Says what runs next, to follow "it crashed": "in the backward".
using Announce = std::function<void(const std::string&)>;

struct Case {
  const Subject& subject;
  const Inputs& inputs;
  bool is_guessed;
  bool is_variation;
  const RuntimeRef& bundled;
  Announce announce;
};

struct Verdict {
  // "passed", "failed", "declined", "refused" (rightly, with an error) or "unchecked".
  std::string outcome;
  std::string kind;     // of the fault, or else of a note
  std::string message;  // what is wrong, or why nothing was checked
  bool saw_values = false;
  int64_t elements = 0;           // of its largest tensor
  std::string note;               // what is worth knowing, but no fault
  std::string excuse;             // why the kernel need not pass any sample
  bool is_repeatable = false;     // whether it must give the same values each time
  bool has_host_tensors = false;  // among its arguments
};

}  // namespace opyard::cli::conform
