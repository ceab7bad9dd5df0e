#pragma once

#include <stdexcept>

namespace opyard::cli {

// The command line itself is wrong.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace opyard::cli
