#include "tests/core/registry/fixture.hpp"

#include <algorithm>

#include "core/audit/audit.hpp"
#include "core/registry/library.hpp"
#include "core/registry/transaction.hpp"
#include "core/support/abi.hpp"

namespace opyard::test {
namespace {

auto noting(std::vector<std::string>& ran, const std::string& name) {
  return [&ran, name](const Call& call, oy_value* results) -> oy_error* {
    ran.push_back(name);
    results[0] = oy_value_tensor(call.runtime().empty({}, DType::Bool).release());
    return nullptr;
  };
}

}  // namespace

DispatchTest::DispatchTest(core::Barrier barrier)
    : core(core::Runtime::create(
          [this](oy_log_level level, const std::string& message) {
            if (level == OY_LOG_WARNING) warnings.push_back(message);
          },
          barrier)),
      runtime(&core::kHost, core.get()),
      library(&core->program_library()) {}

oy_registration DispatchTest::add_kernel(const std::string& key, const std::string& name,
                                         const KernelOptions& options) {
  return library.impl("demo::f", key, noting(ran, name.empty() ? key : name), options);
}

oy_registration DispatchTest::add_fallback(const std::string& key, const std::string& name) {
  return library.fallback(key, noting(ran, name));
}

oy_registration DispatchTest::add_redispatching(const std::string& key, const std::string& name) {
  return library.impl("demo::f", key, [=, this](const Call& call, oy_value* results) {
    ran.push_back(name.empty() ? key : name);
    return call.host()->redispatch(call.get(), call.arguments().data(), results);
  });
}

oy_registration DispatchTest::add_declining(const std::string& key, const std::string& name) {
  return library.impl("demo::f", key, [=, this](const Call& call, oy_value*) {
    ran.push_back(name);
    return call.host()->declined;
  });
}

void DispatchTest::load_plugin(const oy_plugin& plugin, core::PluginSettings settings) const {
  core::Transaction transaction(*core);
  transaction.keep_all();
  transaction.open(plugin, std::move(settings));
  transaction.commit({});
}

Tensor DispatchTest::on(const std::string& device) const {
  if (runtime.device(device) == Device::meta()) return meta();
  static float element = 0;
  oy_tensor_spec spec = Tensor::describe({}, DType::Float32);
  spec.device = to_c(runtime.device(device));
  spec.runtime = runtime.get();
  const oy_memory memory{sizeof memory, &element, sizeof element};
  oy_tensor* tensor = nullptr;
  check(runtime.host()->tensor_wrap(&spec, &memory, &tensor));
  return Tensor::adopt(tensor);
}

std::vector<core::Finding> DispatchTest::findings() const { return core->read(core::audit); }

bool DispatchTest::has_dangling_impl() const {
  const std::vector<core::Finding> all = findings();
  return std::any_of(all.begin(), all.end(), [](const core::Finding& finding) {
    return finding.kind == core::FindingKind::DanglingImpl;
  });
}

}  // namespace opyard::test
