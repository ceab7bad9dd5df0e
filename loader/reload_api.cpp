// The functions of <opyard/runtime.h> that change or list a runtime's plugins.
#include <opyard/runtime.h>

#include <algorithm>
#include <vector>

#include "core/support/abi.hpp"
#include "loader/plugin/live_deployment.hpp"

namespace {

using namespace opyard;

core::Runtime& runtime_at(oy_runtime* handle) {
  return core::Runtime::from(core::required(handle, "the runtime"));
}

loader::LiveDeployment& deployment_of(oy_runtime* handle) {
  return loader::LiveDeployment::of(runtime_at(handle));
}

const char* plugin_name(const char* name) { return core::required(name, "the plugin's name"); }

}  // namespace

oy_error* oy_runtime_load_plugin(oy_runtime* runtime, const char* name, const char* path,
                                 const char* settings) {
  return core::guarded([&] {
    deployment_of(runtime).load(plugin_name(name), core::if_given(path), core::if_given(settings));
  });
}

oy_error* oy_runtime_unload_plugin(oy_runtime* runtime, const char* name) {
  return core::guarded([&] { deployment_of(runtime).unload(plugin_name(name)); });
}

oy_error* oy_runtime_reload_plugin(oy_runtime* runtime, const char* name) {
  return core::guarded([&] { deployment_of(runtime).reload(plugin_name(name)); });
}

oy_error* oy_runtime_reload(oy_runtime* runtime, const char* manifest_path,
                            const char* manifest_text) {
  return core::guarded([&] {
    deployment_of(runtime).reload_manifest(core::if_given(manifest_path),
                                           core::if_given(manifest_text));
  });
}

size_t oy_runtime_collect(oy_runtime* runtime) {
  return runtime != nullptr ? core::Runtime::from(runtime).collect() : 0;
}

oy_error* oy_runtime_plugins(oy_runtime* runtime,
                             void (*visit)(void* context, const oy_plugin_info* plugin),
                             void* context) {
  return core::guarded([&] {
    if (visit == nullptr) core::fail(OY_INVALID_ARGUMENT, "the function to call is NULL.");
    std::vector<core::PluginReport> reports =
        runtime_at(runtime).read([](const core::Registry& all) { return all.deployment.plugins; });
    std::ranges::sort(reports, {}, &core::PluginReport::name);
    for (const core::PluginReport& each : reports) {
      // The status is a string literal, and so ends in a NUL.
      const oy_plugin_info info = {each.name.c_str(), each.path.c_str(), each.version.c_str(),
                                   &to_string(each.status).front(), each.reason.c_str()};
      visit(context, &info);
    }
  });
}
