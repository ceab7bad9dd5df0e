// The functions of PyTorch's stable C ABI, by name. The plugin exports none of them.
#pragma once

#include <opyard/plugin.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace opyard::torch_stable {

// Null for one that the plugin lacks.
void* find_function(std::string_view name);

// Whether it is named like a function of libtorch's C interface.
bool is_function_name(std::string_view name);

// Why a function last failed on this thread.
struct Failure {
  oy_code code = 0;
  std::string message;
};

Failure& last_failure() noexcept;

class Functions {
 public:
  // For one that gives a status. The lambda gives nothing, and throws instead.
  template <class Lambda>
  void add(std::string name, Lambda /*lambda*/) {
    add_plain(std::move(name), with_status<Lambda>(&Lambda::operator()));
  }

  template <class Result, class... Args>
  void add_plain(std::string name, Result (*function)(Args...)) {
    by_name_.emplace(std::move(name), reinterpret_cast<void*>(function));
  }

  void* find(std::string_view name) const;

 private:
  // Only inside a catch block.
  static int32_t note_failure() noexcept;

  template <class Lambda, class... Args>
  static auto with_status(void (Lambda::* /*signature*/)(Args...) const) {
    return +[](Args... args) -> int32_t {
      try {
        Lambda()(args...);
        return 0;
      } catch (...) {
        return note_failure();
      }
    };
  }

  std::map<std::string, void*, std::less<>> by_name_;
};

// Each is in the file of that name.
void add_accelerator(Functions& functions);
void add_constants(Functions& functions);
void add_containers(Functions& functions);
void add_factories(Functions& functions);
void add_messages(Functions& functions);
void add_operators(Functions& functions);
void add_parallel(Functions& functions);
void add_registration(Functions& functions);
void add_tensors(Functions& functions);

}  // namespace opyard::torch_stable
