// Errors as exceptions, and their passage across the C ABI in both directions.
#pragma once

#include <opyard/plugin.h>

#include <exception>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

namespace opyard {

// Everything in the C++ API reports failure by throwing this, and a kernel may throw it too.
class Error : public std::runtime_error {
 public:
  Error(oy_code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  oy_code code() const noexcept { return code_; }

 private:
  oy_code code_;
};

namespace detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_error(oy_error* error) {
  const std::unique_ptr<oy_error, void (*)(oy_error*)> owned(error, error->host->error_free);
  throw Error(error->code, error->message);
}

// Only inside a catch block. `otherwise` is the code for exceptions that carry none.
[[gnu::cold, gnu::noinline]] inline oy_error* caught_error(const oy_host* host,
                                                           oy_code otherwise) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return host->error_new(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return host->error_new(OY_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return host->error_new(otherwise, error.what());
  } catch (...) {
    return host->error_new(otherwise, "an exception that is not a std::exception was thrown");
  }
}

}  // namespace detail

// Takes over the outcome of a C function, and throws if it is an error.
inline void check(oy_error* error) {
  if (error != nullptr) [[unlikely]] {
    detail::throw_error(error);
  }
}

}  // namespace opyard
