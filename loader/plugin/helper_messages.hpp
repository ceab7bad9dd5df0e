// What the helper process and its parent send each other. The parent sends a request. The helper
// names each plugin before it runs its code, so that the parent knows whom to blame, and ends with
// a report or an error.
#pragma once

#include "loader/plugin/inspect.hpp"
#include "loader/system/message.hpp"

namespace opyard::loader {

// Paths go as the helper's arguments instead, since they need not be UTF-8.
struct HelperRequest {
  std::string manifest;
  std::string settings_of;
  std::string only;  // the one plugin to load, if it is not empty
  InspectionRequest wanted;
  std::map<std::string, Failure> failures;  // the plugins that brought earlier helpers down
};

struct HelperReply {
  std::string opening;  // a plugin; empty after the last
  std::string doing = "loading";
  std::optional<Inspection> report;
  std::optional<oy_code> code;  // of an error
  std::string error;
};

template <>
inline auto fields_of(core::Finding& it) {
  return std::tie(it.kind, it.severity, it.op, it.key, it.plugin, it.source, it.message,
                  it.suggestion);
}

template <>
inline auto fields_of(core::PluginReport& it) {
  return std::tie(it.name, it.source, it.path, it.optional, it.status, it.reason, it.version,
                  it.device_types);
}

template <>
inline auto fields_of(core::Winner& it) {
  return std::tie(it.serving, it.plugin, it.dtypes);
}

template <>
inline auto fields_of(core::BoundPattern& it) {
  return std::tie(it.plugin, it.pattern, it.replacement, it.constants);
}

template <>
inline auto fields_of(core::OperatorRecord& it) {
  return std::tie(it.schema, it.defined_by, it.winners, it.fusions);
}

template <>
inline auto fields_of(core::Inventory& it) {
  return std::tie(it.backends, it.added_keys, it.operators);
}

template <>
inline auto fields_of(DeviceReport& it) {
  return std::tie(it.device, it.name, it.memory_bytes);
}

template <>
inline auto fields_of(StartedDevices& it) {
  return std::tie(it.devices, it.problem);
}

template <>
inline auto fields_of(Failure& it) {
  return std::tie(it.status, it.reason);
}

template <>
inline auto fields_of(WorkloadRequest& it) {
  return std::tie(it.is_program, it.operators, it.device);
}

template <>
inline auto fields_of(WorkloadReport::Use& it) {
  return std::tie(it.op, it.served, it.plugin, it.calls, it.inner_calls);
}

template <>
inline auto fields_of(WorkloadReport& it) {
  return std::tie(it.device, it.operators, it.remark);
}

template <>
inline auto fields_of(InspectionRequest& it) {
  return std::tie(it.start_devices, it.take_inventory, it.on_any_cpu, it.workload, it.findings);
}

template <>
inline auto fields_of(Inspection& it) {
  return std::tie(it.plugins, it.findings, it.started, it.workload, it.inventory);
}

template <>
inline auto fields_of(HelperRequest& it) {
  return std::tie(it.manifest, it.settings_of, it.only, it.wanted, it.failures);
}

template <>
inline auto fields_of(HelperReply& it) {
  return std::tie(it.opening, it.doing, it.report, it.code, it.error);
}

}  // namespace opyard::loader
