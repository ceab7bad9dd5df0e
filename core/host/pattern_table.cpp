// The oy_pattern_api table.
#include <opyard/pattern.h>

#include "core/ir/pattern.hpp"
#include "core/registry/dialect.hpp"
#include "core/registry/library.hpp"
#include "core/registry/look_up.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

oy_error* bind_pattern_to_op(oy_library* library, const oy_pattern* pattern, oy_registration* id) {
  return guarded([&] {
    const oy_registration made = Library::from(required(library, "the library"))
                                     .bind_pattern(read_struct(pattern, "oy_pattern"));
    if (id != nullptr) *id = made;
  });
}

oy_error* dialect_find(oy_runtime* handle, oy_dialect dialect, const char* name,
                       const oy_operator** out) {
  return produce(out, [&] {
    const Runtime& runtime = Runtime::from(required(handle, "the runtime"));
    if (dialect < OY_DIALECT_ATEN || dialect > OY_DIALECT_EXECUTION) {
      fail(OY_INVALID_ARGUMENT, "{} is not one of the OY_DIALECT_* values.", dialect);
    }
    const std::string canonical = canonical_operator_name(required(name, "the name"));
    return runtime.read([&](const Registry& registry) {
      return &find_in_dialect(registry, static_cast<Dialect>(dialect), canonical);
    });
  });
}

oy_error* equivalent(const oy_operator* handle, oy_value* out) {
  return produce(out, [&] {
    const OperatorEntry& op = OperatorEntry::from(required(handle, "the operator"));
    return Runtime::from(op.runtime).read([&](const Registry&) {
      for (const Kernel* kernel : op.kernels) {
        if (kernel->pattern == nullptr || kernel->mismatched) continue;
        const std::string& text = kernel->pattern->equivalent.text;
        return Value::copy_of(oy_value_string(text.data(), static_cast<uint32_t>(text.size())))
            .release();
      }
      return oy_value_none();
    });
  });
}

}  // namespace

constinit const oy_pattern_api kPatternApi = {
    .struct_size = sizeof(oy_pattern_api),
    .bind_pattern_to_op = bind_pattern_to_op,
    .dialect_find = dialect_find,
    .equivalent = equivalent,
};

}  // namespace opyard::core
