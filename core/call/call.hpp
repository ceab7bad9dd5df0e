// The ways into the dispatcher. They are the entries of oy_host of the same names.
#pragma once

#include <opyard/plugin.h>

#include "core/registry/table.hpp"

namespace opyard::core {

oy_error* call(const oy_operator* op, const oy_value* arguments, size_t argument_count,
               oy_value* results, size_t result_count);
oy_error* call_named(const oy_operator* op, const oy_value* arguments, const char* const* names,
                     size_t argument_count, oy_value* results, size_t result_count);
oy_error* redispatch(const oy_call* call, const oy_value* arguments, oy_value* results);
oy_error* redispatch_to(const oy_call* call, oy_device device, const oy_value* arguments,
                        oy_value* results);
oy_error* prepare_results(const oy_call* call, const oy_value* arguments, oy_value* results);
oy_error* prepare_results_into(const oy_call* call, const oy_value* arguments, uint32_t flags,
                               oy_value* results);

// The quickest way to check the arguments of this definition.
Entrances choose_entrances(const Definition& definition);

}  // namespace opyard::core
