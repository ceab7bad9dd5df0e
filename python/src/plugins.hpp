// Finding plugins, and changing those of a session.
#pragma once

#include "python/src/interpreter.hpp"

namespace opyard::python {

// While it lives, a Python function answers when a runtime asks this thread for a plugin's file.
class PluginFinder {
 public:
  explicit PluginFinder(nb::object function);  // or None
  PluginFinder(const PluginFinder&) = delete;
  ~PluginFinder();

  // For oy_runtime_options.find_plugin.
  static const char* find(void* context, const char* name);

 private:
  nb::object function_;
  nb::object answer_;
  PluginFinder* outer_;
};

// Takes bytes or None.
const char* text_or_null(nb::handle bytes);

void bind_plugins(nb::module_& module);

}  // namespace opyard::python
