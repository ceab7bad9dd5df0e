#include "core/tensor/device_names.hpp"

#include <algorithm>
#include <charconv>
#include <deque>
#include <mutex>

#include "core/support/fail.hpp"
#include "core/support/forks.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

constexpr size_t kMaxNames = 4096;

constinit Mutex names_mutex;

// Under the lock. They are never freed, as tensors may outlive static destructors.
std::deque<std::string>& names_by_number() {
  static auto* const names = new std::deque<std::string>{"cpu", "meta", "cuda"};
  return *names;
}

}  // namespace

int32_t device_type_number(std::string_view name) {
  const std::string lower = to_lower(name);
  const std::lock_guard lock(names_mutex);
  auto& known = names_by_number();
  const auto number = std::find(known.begin(), known.end(), lower) - known.begin();
  if (static_cast<size_t>(number) == known.size()) {
    if (known.size() == kMaxNames) {
      fail(OY_LIMIT_EXCEEDED, "this process has seen {} device type names, which is the limit.",
           kMaxNames);
    }
    known.push_back(lower);
  }
  return static_cast<int32_t>(number);
}

const char* device_type_name(int32_t type) noexcept {
  const std::lock_guard lock(names_mutex);
  const auto& known = names_by_number();
  return type >= 0 && static_cast<size_t>(type) < known.size() ? known[type].c_str() : nullptr;
}

Device parse_device(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view name = text.substr(0, colon);
  int32_t index = 0;
  bool valid = is_identifier(name);
  if (colon != std::string_view::npos) {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, index);
    valid = valid && error == std::errc() && stop == end && index >= 0;
  }
  if (!valid) {
    fail(OY_INVALID_ARGUMENT,
         "\"{}\" is not a device. Write a type and perhaps an index: \"cpu\", \"cuda:1\".", text);
  }
  const Device device{device_type_number(name), index};
  if (device.type <= OY_DEVICE_META && index != 0) {
    fail(OY_INVALID_ARGUMENT, "\"{}\" is not a device: there is only one {}.", text, name);
  }
  return device;
}

}  // namespace opyard::core
