#pragma once

#include <opyard/plugin.h>
#include <stdbool.h>
#include <string.h>

/* Whether the option `fault`, which may be absent, has this value. */
static inline bool is_named(const oy_value* fault, const char* name) {
  return fault && fault->count == strlen(name) && memcmp(fault->as_string, name, fault->count) == 0;
}
