// Checks, warnings, and the reasons for failures.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>

#include "torch_stable/abi/functions.hpp"
#include "torch_stable/calls/cuda_driver.hpp"
#include "torch_stable/calls/scope.hpp"

namespace opyard::torch_stable {
namespace {

std::string with_place(const std::string& message, const char* function, const char* file,
                       uint32_t line) {
  return message + " (in " + function + ", " + file + ':' + std::to_string(line) + ')';
}

const char* failure_text() { return last_failure().message.c_str(); }

void check_condition(bool holds, const char* function, const char* file, uint32_t line,
                     const char* message) {
  if (!holds) throw Error(OY_KERNEL_FAILED, with_place(message, function, file, line));
}

void warn(const char* function, const char* file, uint32_t line, const char* message) {
  const std::string text = with_place(message, function, file, line);
  try {
    Scope::with([&](const Scope& scope) { scope.session().root.log(OY_LOG_WARNING, text); });
  } catch (const Error&) {  // no kernel is running, so there is no log
    std::fprintf(stderr, "opyard: warning: torch_stable: %s\n", text.c_str());
  }
}

}  // namespace

void add_messages(Functions& functions) {
  functions.add_plain("torch_exception_get_what", failure_text);
  functions.add_plain("torch_exception_get_what_without_backtrace", failure_text);
  functions.add_plain("aoti_torch_check", check_condition);
  functions.add_plain("aoti_torch_warn", warn);
  functions.add("torch_c10_cuda_check_msg",
                [](int32_t status, const char* file, const char* function, uint32_t line,
                   bool /*with_assertions*/, char** message) {
                  *message = nullptr;
                  if (status == 0) return;
                  const std::string text = describe_cuda_status(status);
                  *message = strdup(with_place(text, function, file, line).c_str());
                  if (*message == nullptr) throw std::bad_alloc();
                });
  functions.add_plain("torch_c10_cuda_free_error_msg", +[](char* message) { std::free(message); });
}

}  // namespace opyard::torch_stable
