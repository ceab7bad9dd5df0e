// What a failed call says. These take the runtime's lock.
#pragma once

#include <opyard/plugin.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/call/frame.hpp"
#include "core/registry/table.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

[[noreturn]] void refuse_argument_count(const Table& table, size_t given);
[[noreturn]] void refuse_result_count(const Table& table, size_t room);
[[noreturn]] void refuse_keyword(const Table& table, std::string_view keyword);
[[noreturn]] void refuse_binding(const Table& table, size_t index, std::string_view problem);
[[noreturn]] void refuse_argument(const Table& table, size_t index, const oy_value& given);
[[noreturn]] void refuse_read_only(const Table& table, size_t index);
[[noreturn]] void refuse_hidden_write(const Table& table, size_t index);
[[noreturn]] void refuse_foreign_tensor(const Table& table, size_t index,
                                        const TensorObject& tensor);

// No candidate at `stop` took the call.
[[noreturn]] void refuse_unserved(const Table& table, Stop stop, const oy_value* arguments,
                                  Traits traits);
// A kernel wrote results that do not fit the schema.
[[noreturn]] void refuse_results(const Table& table, const oy_value* written);

// Adds the operator, the kernel's owner and its source to an error on its way up.
void name_kernel_in(oy_error* error, const Table& table, const Kernel& kernel) noexcept;

}  // namespace opyard::core
