// The header-only C++20 API over <opyard/plugin.h>. It compiles into the plugin, so the compiler
// and standard library need not be the host's.
//
//   opyard::Tensor twice(const opyard::Tensor& x) { ... }
//
//   OPYARD_PLUGIN(library, "demo", "1.0") {
//     library.def<twice>("demo::twice", {"x"});
//     library.impl<twice>("demo::twice", opyard::key::CPU);
//   }
//
// Failures are thrown as opyard::Error. A class owns what it stands for unless its comment says
// that it is a view. Threads may share any object through its const members, within the rules of
// the C header; a guard or a scope stays on the thread that made it. What is in `detail` may
// change.
#pragma once

#include <opyard/plugin.h>

#include <array>
#include <opyard/cxx/devices.hpp>
#include <opyard/cxx/error.hpp>
#include <opyard/cxx/generator.hpp>
#include <opyard/cxx/kernel.hpp>
#include <opyard/cxx/library.hpp>
#include <opyard/cxx/operator.hpp>
#include <opyard/cxx/sym_int.hpp>
#include <opyard/cxx/tensor.hpp>
#include <opyard/cxx/types.hpp>
#include <opyard/cxx/value.hpp>

namespace opyard::detail {

template <void (*kOpen)(const Library&)>
oy_error* open_plugin(const oy_host* host, oy_library* library, void** /*state*/) noexcept {
  try {
    kOpen(Library(library));
    return nullptr;
  } catch (...) {
    return caught_error(host, OY_PLUGIN_FAILED);
  }
}

template <class... Names>
constexpr std::array<const char*, sizeof...(Names) + 1> null_terminated(Names... names) {
  return {names..., nullptr};
}

}  // namespace opyard::detail

// A plugin may define this as OY_PLUGIN_MAY_UNMAP, before it includes the header.
#ifndef OPYARD_PLUGIN_FLAGS
#define OPYARD_PLUGIN_FLAGS 0
#endif

// Begins the function that opens the plugin. After the version come the names of its options.
// State that kernels share belongs in a std::shared_ptr that they capture.
#define OPYARD_PLUGIN(library, plugin_name, plugin_version, ...)                     \
  static void opyard_open_plugin(const ::opyard::Library&);                          \
  const oy_plugin* oy_plugin_query(uint32_t) {                                       \
    static constexpr auto kOptions = ::opyard::detail::null_terminated(__VA_ARGS__); \
    static constexpr oy_plugin kPlugin = {                                           \
        OY_PLUGIN_HEADER,                                                            \
        .name = (plugin_name),                                                       \
        .version = (plugin_version),                                                 \
        .options = kOptions.data(),                                                  \
        .open = ::opyard::detail::open_plugin<opyard_open_plugin>,                   \
        .close = nullptr,                                                            \
        .extension = nullptr,                                                        \
        .flags = (OPYARD_PLUGIN_FLAGS),                                              \
        .file_options = nullptr};                                                    \
    return &kPlugin;                                                                 \
  }                                                                                  \
  static void opyard_open_plugin(const ::opyard::Library& library)
