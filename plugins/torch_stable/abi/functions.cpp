#include "torch_stable/abi/functions.hpp"

#include <memory>
#include <new>
#include <opyard/cxx/error.hpp>

#include "torch_stable/calls/scope.hpp"

namespace opyard::torch_stable {

void* find_function(std::string_view name) {
  // It is never freed, since a library's destructors may look a function up.
  static const Functions* const all = [] {
    auto* functions = new Functions;
    for (const auto add :
         {add_accelerator, add_constants, add_containers, add_factories, add_messages,
          add_operators, add_parallel, add_registration, add_tensors}) {
      add(*functions);
    }
    return functions;
  }();
  return all->find(name);
}

bool is_function_name(std::string_view name) {
  return name.starts_with("aoti_") || name.starts_with("torch_");
}

Failure& last_failure() noexcept {
  thread_local Failure failure;
  return failure;
}

void* Functions::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

int32_t Functions::note_failure() noexcept {
  const std::unique_ptr<oy_error, void (*)(oy_error*)> error(
      detail::caught_error(&host(), OY_KERNEL_FAILED), host().error_free);
  Failure& failure = last_failure();
  failure.code = error->code;
  try {
    failure.message = error->message;
  } catch (const std::bad_alloc&) {
    failure.message.clear();
  }
  return 1;
}

}  // namespace opyard::torch_stable
